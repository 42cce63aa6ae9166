#include "test/support/compare.h"

#include <bit>
#include <cmath>
#include <cstdint>

namespace weft {
namespace {

template <class T>
testing::AssertionResult AllMatch(std::span<const float> actual, std::span<const T> expected,
                                  const auto& matches) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!matches(i)) {
      return testing::AssertionFailure()
             << "element " << i << " of " << actual.size() << " is " << double{actual[i]}
             << ", not " << double{expected[i]} << ": off by " << double{actual[i]} - expected[i];
    }
  }
  return testing::AssertionSuccess();
}

bool IsNear(double actual, double expected, double tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  return std::isinf(expected) ? actual == expected : std::abs(actual - expected) <= tolerance;
}

}  // namespace

testing::AssertionResult AllNear(std::span<const float> actual, std::span<const double> expected,
                                 double absolute, double relative) {
  return AllMatch(actual, expected, [&](size_t i) {
    return IsNear(actual[i], expected[i], absolute + relative * std::abs(expected[i]));
  });
}

testing::AssertionResult AllNear(std::span<const float> actual, std::span<const double> expected,
                                 std::span<const double> scales, double factor) {
  return AllMatch(actual, expected,
                  [&](size_t i) { return IsNear(actual[i], expected[i], factor * scales[i]); });
}

testing::AssertionResult SameBits(std::span<const float> actual, std::span<const float> expected) {
  return AllMatch(actual, expected, [&](size_t i) {
    return std::bit_cast<uint32_t>(actual[i]) == std::bit_cast<uint32_t>(expected[i]);
  });
}

}  // namespace weft
