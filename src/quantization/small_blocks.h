// Blocks of 32 values under one scale, as GGUF stores them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "src/base/float16.h"
#include "src/quantization/extremes.h"

namespace weft {

constexpr size_t kSmallBlockValues = 32;

// Equals std::round, which does not vectorize.
inline int8_t RoundHalfAway(float exact) {
  constexpr float kBelowHalf = 0x1.fffffep-2F;
  return static_cast<int8_t>(exact + std::copysign(kBelowHalf, exact));
}

// Codes of 4 or 5 bits. The last 16 bytes hold the low bits of codes j and j + 16 in byte j; fifth
// bits come before them, in a little-endian word.
template <int kBits>
struct PackedCodes {
  using Codes = std::array<uint8_t, kSmallBlockValues>;
  static constexpr int kLargest = (1 << kBits) - 1;
  static constexpr size_t kHalf = kSmallBlockValues / 2;
  static constexpr size_t kHighBytes = kBits == 5 ? 4 : 0;
  static constexpr uint64_t kEachByte = 0x0101010101010101;

  void Pack(const Codes& codes) {
    for (size_t j = 0; j < kHalf; ++j) {
      bytes[kHighBytes + j] = (codes[j] & 15) | codes[j + kHalf] << 4;
    }
    if constexpr (kBits == 5) {
      const auto words = std::bit_cast<std::array<uint64_t, kHighBytes>>(codes);
      for (size_t i = 0; i < kHighBytes; ++i) {
        // The product gathers one bit of each byte in its top byte.
        bytes[i] = (words[i] >> 4 & kEachByte) * 0x0102040810204080 >> 56;
      }
    }
  }

  Codes Unpack() const {
    Codes codes{};
    if constexpr (kBits == 5) {
      std::array<uint64_t, kHighBytes> words{};
      for (size_t i = 0; i < kHighBytes; ++i) {
        // Byte j keeps bit j of a copy, and the sum carries that bit to the byte's top.
        const uint64_t spread = (bytes[i] * kEachByte & 0x8040201008040201) + 0x7f * kEachByte;
        words[i] = spread >> 3 & 16 * kEachByte;
      }
      codes = std::bit_cast<Codes>(words);
    }
    for (size_t j = 0; j < kHalf; ++j) {
      codes[j] |= bytes[kHighBytes + j] & 15;
      codes[j + kHalf] |= bytes[kHighBytes + j] >> 4;
    }
    return codes;
  }

  // Each code is the whole part of (value - origin) / step + bias.
  void Quantize(const float* values, float origin, float step, float bias) {
    const float inverse = InverseOrZero(step);
    Codes codes{};
    for (size_t i = 0; i < codes.size(); ++i) {
      codes[i] = std::min(kLargest, static_cast<int>((values[i] - origin) * inverse + bias));
    }
    Pack(codes);
  }

  std::array<uint8_t, kHighBytes + kHalf> bytes;
};

// Q4_0 and Q5_0: scale * (code - kZero).
template <int kBits>
struct CenteredBlock {
  static constexpr size_t kValues = kSmallBlockValues;
  static constexpr int kZero = 1 << (kBits - 1);

  bool Encode(const float* values) {
    const Extremes extremes = FindExtremes<kValues>(values);
    if (!extremes.finite()) return false;
    const float step = FindPeak(values, extremes) / -kZero;
    scale = ToFloat16(step);
    codes.Quantize(values, 0, step, kZero + 0.5F);
    return IsFinite(scale);
  }

  void Decode(float* values) const {
    const float step = ToFloat(scale);
    const auto unpacked = codes.Unpack();
    for (size_t i = 0; i < kValues; ++i) values[i] = step * static_cast<float>(unpacked[i] - kZero);
  }

  Float16 scale;
  PackedCodes<kBits> codes;
};

// Q4_1 and Q5_1: scale * code + min.
template <int kBits>
struct OffsetBlock {
  static constexpr size_t kValues = kSmallBlockValues;

  bool Encode(const float* values) {
    const Extremes extremes = FindExtremes<kValues>(values);
    const float step = (extremes.max - extremes.min) / PackedCodes<kBits>::kLargest;
    scale = ToFloat16(step);
    min = ToFloat16(extremes.min);
    if (!IsFinite(scale) || !IsFinite(min)) return false;
    codes.Quantize(values, extremes.min, step, 0.5F);
    return true;
  }

  void Decode(float* values) const {
    const float step = ToFloat(scale);
    const float origin = ToFloat(min);
    const auto unpacked = codes.Unpack();
    for (size_t i = 0; i < kValues; ++i)
      values[i] = step * static_cast<float>(unpacked[i]) + origin;
  }

  Float16 scale;
  Float16 min;
  PackedCodes<kBits> codes;
};

// Q8_0: scale * code.
struct ByteBlock {
  static constexpr size_t kValues = kSmallBlockValues;

  bool Encode(const float* values) {
    const Extremes extremes = FindExtremes<kValues>(values);
    if (!extremes.finite()) return false;
    const float step = std::max(extremes.max, -extremes.min) / 127;
    const float inverse = InverseOrZero(step);
    scale = ToFloat16(step);
    for (size_t i = 0; i < kValues; ++i) codes[i] = RoundHalfAway(values[i] * inverse);
    return IsFinite(scale);
  }

  void Decode(float* values) const {
    const float step = ToFloat(scale);
    for (size_t i = 0; i < kValues; ++i) values[i] = step * static_cast<float>(codes[i]);
  }

  Float16 scale;
  std::array<int8_t, kValues> codes;
};

}  // namespace weft
