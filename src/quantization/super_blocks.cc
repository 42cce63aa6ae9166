#include "src/quantization/super_blocks.h"

#include "src/quantization/scale_search.h"

namespace weft {
namespace {

// Both layouts interleave runs of 32 codes, a few bits from each run in every byte.
constexpr size_t kRun = 32;

}  // namespace

bool Q4KBlock::Encode(const float* values) {
  OffsetFit fit{};
  if (!FitWithOffsets(values, fit)) return false;
  scale = fit.scale;
  offset_scale = fit.offset_scale;
  for (size_t i = 0; i < 4; ++i) {
    factors[i] = fit.factors[i] | fit.factors[i + 4] >> 4 << 6;
    factors[i + 4] = fit.offset_factors[i] | fit.offset_factors[i + 4] >> 4 << 6;
    factors[i + 8] = (fit.factors[i + 4] & 15) | fit.offset_factors[i + 4] << 4;
  }
  for (size_t pair = 0; pair < 4; ++pair) {
    const uint8_t* codes = &fit.codes[2 * kRun * pair];
    for (size_t i = 0; i < kRun; ++i) nibbles[kRun * pair + i] = codes[i] | codes[kRun + i] << 4;
  }
  return true;
}

void Q4KBlock::Decode(float* __restrict values) const {
  std::array<uint8_t, kValues> codes;
  for (size_t pair = 0; pair < 4; ++pair) {
    for (size_t i = 0; i < kRun; ++i) {
      codes[2 * kRun * pair + i] = nibbles[kRun * pair + i] & 15;
      codes[2 * kRun * pair + kRun + i] = nibbles[kRun * pair + i] >> 4;
    }
  }
  std::array<uint8_t, 8> step_factors;
  std::array<uint8_t, 8> offset_factors;
  for (size_t i = 0; i < 4; ++i) {
    step_factors[i] = factors[i] & 63;
    step_factors[i + 4] = (factors[i + 8] & 15) | factors[i] >> 6 << 4;
    offset_factors[i] = factors[i + 4] & 63;
    offset_factors[i + 4] = factors[i + 8] >> 4 | factors[i + 4] >> 6 << 4;
  }
  for (size_t run = 0; run < kValues / kRun; ++run) {
    const float step = ToFloat(scale) * static_cast<float>(step_factors[run]);
    const float offset = ToFloat(offset_scale) * static_cast<float>(offset_factors[run]);
    for (size_t i = 0; i < kRun; ++i) {
      values[run * kRun + i] = step * static_cast<float>(codes[run * kRun + i]) - offset;
    }
  }
}

bool Q6KBlock::Encode(const float* values) {
  CenteredFit fit{};
  if (!FitCentered(values, fit)) return false;
  scale = fit.scale;
  factors = fit.factors;
  for (size_t half = 0; half < 2; ++half) {
    const uint8_t* codes = &fit.codes[4 * kRun * half];
    for (size_t i = 0; i < 2 * kRun; ++i) {
      nibbles[2 * kRun * half + i] = (codes[i] & 15) | codes[2 * kRun + i] << 4;
    }
    for (size_t i = 0; i < kRun; ++i) {
      high_bits[kRun * half + i] = codes[i] >> 4 | codes[kRun + i] >> 4 << 2 |
                                   codes[2 * kRun + i] >> 4 << 4 | codes[3 * kRun + i] >> 4 << 6;
    }
  }
  return true;
}

void Q6KBlock::Decode(float* __restrict values) const {
  std::array<int8_t, kValues> codes;
  for (size_t run = 0; run < kValues / kRun; ++run) {
    const uint8_t* low = &nibbles[(run / 4 * 2 + run % 2) * kRun];
    const uint8_t* high = &high_bits[run / 4 * kRun];
    for (size_t i = 0; i < kRun; ++i) {
      const int code = (low[i] >> (run % 4 / 2 * 4) & 15) | (high[i] >> (run % 4 * 2) & 3) << 4;
      codes[run * kRun + i] = static_cast<int8_t>(code - 32);
    }
  }
  constexpr size_t kSubBlock = 16;
  for (size_t sub_block = 0; sub_block < factors.size(); ++sub_block) {
    const float step = ToFloat(scale) * static_cast<float>(factors[sub_block]);
#pragma GCC unroll 1  // Unrolled first, it would be vectorized across sub-blocks.
    for (size_t i = 0; i < kSubBlock; ++i) {
      values[sub_block * kSubBlock + i] =
          step * static_cast<float>(codes[sub_block * kSubBlock + i]);
    }
  }
}

}  // namespace weft
