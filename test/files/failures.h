// Checks how a call fails.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "src/base/error.h"

namespace weft {

// Expects an Error with that status, whose message is one line that starts with "SOURCE: " and
// holds `cause`.
inline void ExpectFailure(const std::function<void()>& action, weft_status status,
                          const std::string& source, const std::string& cause) {
  try {
    action();
    ADD_FAILURE() << "no failure, where one was expected to say: " << cause;
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    EXPECT_THAT(error.what(),
                testing::AllOf(testing::StartsWith(source + ": "), testing::HasSubstr(cause),
                               testing::Not(testing::ContainsRegex("[[:cntrl:]]"))));
  }
}

}  // namespace weft
