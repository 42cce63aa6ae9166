// Chooses the scales and codes of a 256-value block, for the least squared error.
#pragma once

#include <array>
#include <cstdint>

#include "src/base/float16.h"
#include "src/quantization/super_blocks.h"

namespace weft {

// Value i is scale * factors[i / 32] * codes[i] - offset_scale * offset_factors[i / 32].
struct OffsetFit {
  Float16 scale;
  Float16 offset_scale;
  std::array<uint8_t, 8> factors;                // 0 to 63
  std::array<uint8_t, 8> offset_factors;         // 0 to 63
  std::array<uint8_t, kSuperBlockValues> codes;  // 0 to 15
};

// Value i is scale * factors[i / 16] * (codes[i] - 32).
struct CenteredFit {
  Float16 scale;
  std::array<int8_t, 16> factors;
  std::array<uint8_t, kSuperBlockValues> codes;  // 0 to 63
};

// These return false if a value is not finite, or too large for 16-bit scales.
bool FitWithOffsets(const float* values, OffsetFit& fit);
bool FitCentered(const float* values, CenteredFit& fit);

}  // namespace weft
