// SFP8: a sign and seven bits of magnitude, up to 1.875. From 2^-7 on the magnitude has three
// mantissa bits, and below that two.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "src/base/float16.h"

namespace weft {

// Both ranges are a float's exponent and top mantissa bits, less these.
constexpr int kSfp8FineBias = 112 << 3;
constexpr int kSfp8CoarseBias = 104 << 2;
constexpr int kSfp8FirstFineCode = 64;

// `value` is at most WEFT_SFP8_MAX in magnitude. As in gemma.cpp, only its top six mantissa bits
// take part in rounding.
inline uint8_t ToSfp8(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = (bits & 0x7fffffff) >> 17;
  int code = static_cast<int>(ShiftRightToNearestEven(magnitude, 3)) - kSfp8FineBias;
  if (code < kSfp8FirstFineCode) {
    code = static_cast<int>(ShiftRightToNearestEven(magnitude, 4)) - kSfp8CoarseBias;
  }
  return code < 0 ? 0 : std::max(code, 1) | (bits >> 24 & 0x80);
}

inline float FromSfp8(uint8_t byte) {
  const uint32_t code = byte & 0x7f;
  if (code == 0) return 0;
  const uint32_t magnitude =
      code < kSfp8FirstFineCode ? (code + kSfp8CoarseBias) << 21 : (code + kSfp8FineBias) << 20;
  return std::bit_cast<float>(magnitude | (byte & 0x80U) << 24);
}

}  // namespace weft
