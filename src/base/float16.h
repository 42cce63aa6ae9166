// 16-bit floats. Conversions round to nearest even and keep subnormals in any floating-point mode.
#pragma once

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
  uint32_t half = 0;
  if (exponent > 142) {
    half = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  } else if (exponent > 112) {
    half = ShiftRightToNearestEven(magnitude - (112U << 23), 13);
  } else if (exponent > 101) {
    half = ShiftRightToNearestEven((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
  }
  return {static_cast<uint16_t>(half | (bits >> 16 & 0x8000))};
}

}  // namespace weft
