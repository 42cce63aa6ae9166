// How reading and writing a file fail.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "src/base/error.h"

namespace weft {

void RequireValid(bool condition, const auto&... parts) {
  if (!condition) Fail(weft_status_file_invalid, parts...);
}

inline size_t RequireAtMost(size_t value, size_t limit, std::string_view what) {
  RequireValid(value <= limit, what, " is ", value, ", above the limit of ", limit);
  return value;
}

// Reports the system call that has just failed.
[[noreturn]] void FailWithErrno(const std::string& path, const char* action);

// Fails, saying what the file is, if it is of a kind that people mistake for a model's file.
void RefuseKnownForeignFile(std::string_view contents);

}  // namespace weft
