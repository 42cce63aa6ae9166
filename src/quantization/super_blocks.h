// Blocks of 256 values whose sub-blocks have integer scales, as GGUF stores them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "src/base/float16.h"

namespace weft {

constexpr size_t kSuperBlockValues = 256;

// Sub-blocks of 32: scale * A * code - offset_scale * B, with 6-bit A and B and 4-bit codes.
struct Q4KBlock {
  static constexpr size_t kValues = kSuperBlockValues;

  bool Encode(const float* values);
  void Decode(float* values) const;

  Float16 scale;
  Float16 offset_scale;
  std::array<uint8_t, 12> factors;
  std::array<uint8_t, 128> nibbles;
};

// Sub-blocks of 16: scale * factor * (code - 32), with 6-bit codes.
struct Q6KBlock {
  static constexpr size_t kValues = kSuperBlockValues;

  bool Encode(const float* values);
  void Decode(float* values) const;

  std::array<uint8_t, 128> nibbles;
  std::array<uint8_t, 64> high_bits;
  std::array<int8_t, 16> factors;
  Float16 scale;
};

}  // namespace weft
