// 16-bit floats. Conversions round to nearest even and keep subnormals in any floating-point mode.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace weft {

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

inline float ToFloat(BFloat16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }

inline float ToFloat(Float16 value) {
  const uint32_t magnitude = value.bits & 0x7fffU;
  uint32_t bits = (magnitude << 13) + (112U << 23);
  if (magnitude >= 0x7c00) bits += 112U << 23;
  if (magnitude < 0x400) bits = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(bits | (value.bits & 0x8000U) << 16);
}

constexpr uint32_t ShiftRightToNearestEven(uint32_t bits, uint32_t shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

inline BFloat16 ToBFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return {static_cast<uint16_t>(is_nan ? bits >> 16 | 0x40 : ShiftRightToNearestEven(bits, 16))};
}

inline Float16 ToFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  const uint32_t exponent = magnitude >> 23;
  // A subnormal result stores the leading one too, and drops more bits. Selecting, where branching
  // would be as short, lets loops vectorize.
  const uint32_t digits = exponent < 113 ? (bits & 0x7fffff) | 0x800000 : magnitude - (112U << 23);
  const uint32_t dropped = 126 - std::min(std::max(exponent, 101U), 113U);
  const uint32_t half = std::min(ShiftRightToNearestEven(digits, dropped), 0x7c00U) |
                        (magnitude > 0x7f800000 ? 0x200 : 0);
  return {static_cast<uint16_t>(half | (bits >> 16 & 0x8000))};
}

}  // namespace weft
