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

namespace weft {

using Strings = std::vector<std::string>;
using Tokens = std::vector<Token>;

// Types of token in GGUF and SentencePiece files.
enum : int32_t { kNormal = 1, kControl = 3, kUserDefined, kUnused };

inline std::string Hex(int byte) {
  return {"0123456789ABCDEF"[byte / 16], "0123456789ABCDEF"[byte % 16]};
}

inline std::string WorldFile(const Strings& more_lines, std::string_view line_end = "\n") {
  std::string text;
  for (int byte = 0; byte < 256; ++byte)
    text += Concat(byte + 1, " b'\\x", Hex(byte), "' 1", line_end);
  for (const std::string& line : more_lines) text += Concat(line, line_end);
  return text;
}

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
