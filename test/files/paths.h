// Where tests find and put files.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

// Starts a test, or a fixture's SetUp, that reads the public test files.
#define WEFT_SKIP_WITHOUT_TEST_DATA() \
  if (!::weft::HasTestData()) GTEST_SKIP() << "WEFT_TEST_DATA does not name the public test files"

namespace weft {

bool HasTestData();
// The path of a public test file, such as "rwkv/expected-logits-4v0-660K.bin". Throws if missing.
std::string TestDataPath(std::string_view name);

// A new, empty folder, which is removed when the test program ends.
std::string MakeTemporaryFolder();
// Writes a file of that name in a new temporary folder, and returns its path.
std::string WriteTemporaryFile(std::string_view name, std::string_view contents);

// These throw on failure. WriteFile creates the folders that are missing.
void WriteFile(const std::string& path, std::string_view contents);
std::string ReadFile(const std::string& path);

}  // namespace weft
