// What every block encoder needs to choose a scale.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "src/base/float16.h"

namespace weft {

inline bool IsFinite(Float16 value) { return (value.bits & 0x7c00) != 0x7c00; }

// A scale too small to invert gives every value the code of zero.
inline float InverseOrZero(float scale) {
  return std::abs(scale) >= std::numeric_limits<float>::min() ? 1 / scale : 0;
}

struct Extremes {
  float min;
  float max;

  bool finite() const { return std::isfinite(min) && std::isfinite(max); }
};

// Compares floats as integers, which vectorizes and makes any NaN an extreme.
template <size_t kCount>
Extremes FindExtremes(const float* values) {
  const auto flip_negative = [](int32_t bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
  int32_t min = std::numeric_limits<int32_t>::max();
  int32_t max = std::numeric_limits<int32_t>::min();
  for (size_t i = 0; i < kCount; ++i) {
    const int32_t rank = flip_negative(std::bit_cast<int32_t>(values[i]));
    min = std::min(min, rank);
    max = std::max(max, rank);
  }
  return {std::bit_cast<float>(flip_negative(min)), std::bit_cast<float>(flip_negative(max))};
}

// The first value of the largest magnitude, given the finite extremes of `values`.
inline float FindPeak(const float* values, Extremes extremes) {
  if (extremes.max != -extremes.min) [[likely]] {
    const std::array<float, 2> ends = {extremes.min, extremes.max};
    return ends[extremes.max > -extremes.min ? 1 : 0];  // A branch here would be a coin toss.
  }
  while (std::abs(*values) != extremes.max) ++values;
  return *values;
}

}  // namespace weft
