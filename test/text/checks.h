// What the tests of text share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "src/base/error.h"
#include "src/text/tokenizer.h"

namespace weft {

using Tokens = std::vector<Token>;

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
