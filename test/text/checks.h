// What the tests of text share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "src/base/error.h"
#include "src/files/model_file.h"
#include "src/text/tokenizer.h"
#include "test/files/paths.h"
#include "test/files/writers.h"
#include "test/text/vocabularies.h"

namespace weft {

using Strings = std::vector<std::string>;
using Tokens = std::vector<Token>;

// The keys of `entries` leave out "tokenizer.ggml.".
inline std::string GgufVocabulary(std::vector<GgufEntry> entries,
                                  const std::vector<GgufEntry>& others = {}) {
  for (GgufEntry& entry : entries) entry.key.insert(0, "tokenizer.ggml.");
  entries.insert(entries.end(), others.begin(), others.end());
  return GgufBytes(entries, {});
}

inline std::unique_ptr<Tokenizer> LoadAny(const std::string& path) {
  std::unique_ptr<Tokenizer> tokenizer = LoadTokenizer(path);
  return tokenizer ? std::move(tokenizer) : LoadTokenizer(ModelFile::Open(path));
}

inline std::unique_ptr<Tokenizer> LoadContents(std::string_view contents) {
  return LoadAny(WriteTemporaryFile("vocabulary", contents));
}

inline std::string Decode(const Tokenizer& tokenizer, const Tokens& tokens) {
  std::string text;
  for (const Token token : tokens) text += tokenizer.Bytes(token);
  return text;
}

inline Tokens EndTokens(const Tokenizer& tokenizer) {
  return {tokenizer.end_tokens().begin(), tokenizer.end_tokens().end()};
}

inline void ExpectFailure(const std::function<void()>& action, weft_status status,
                          const std::string& cause) {
  EXPECT_EQ(Guard(action), status) << cause;
  EXPECT_THAT(weft_last_error(), testing::HasSubstr(cause));
}

}  // namespace weft
