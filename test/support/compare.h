// Comparisons of whole arrays, for EXPECT_TRUE. A failure names the first element that differs.
#pragma once

#include <gtest/gtest.h>

#include <span>

namespace weft {

// Each error is at most absolute + relative x |expected|. NaN matches NaN alone, and an infinity
// itself alone.
testing::AssertionResult AllNear(std::span<const float> actual, std::span<const double> expected,
                                 double absolute, double relative = 0);

// Each error is at most `factor` x that element's own scale, such as the sum of its terms' sizes.
testing::AssertionResult AllNear(std::span<const float> actual, std::span<const double> expected,
                                 std::span<const double> scales, double factor);

testing::AssertionResult SameBits(std::span<const float> actual, std::span<const float> expected);

}  // namespace weft
