// Blocks of 32 values whose 4-bit codes index a table, as GGUF stores them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "src/base/float16.h"
#include "src/quantization/levels.h"
#include "src/quantization/scale_search.h"
#include "src/quantization/small_blocks.h"

namespace weft {

// IQ4_NL: scale * kIq4Levels[code].
struct Iq4NlBlock {
  static constexpr size_t kValues = kSmallBlockValues;
  static constexpr size_t kLanes = kSuperBlockValues / kValues;
  using Search = GridSearch<kLanes, Iq4Levels>;

  // The search takes kLanes blocks at once, so this format encodes rows rather than blocks.
  static bool EncodeRow(const float* values, size_t count, std::byte* encoded) {
    for (size_t first = 0; first < count; first += kSuperBlockValues) {
      const size_t length = std::min(kSuperBlockValues, count - first);
      std::array<float, kSuperBlockValues> padded{};
      std::copy_n(values + first, length, padded.begin());
      std::array<Iq4NlBlock, kLanes> blocks;
      if (!EncodeBatch(padded.data(), blocks)) return false;
      std::memcpy(encoded + first / kValues * sizeof(Iq4NlBlock), blocks.data(),
                  length / kValues * sizeof(Iq4NlBlock));
    }
    return true;
  }

  static bool EncodeBatch(const float* values, std::array<Iq4NlBlock, kLanes>& blocks) {
    if (!Search::Accepts(values)) return false;
    Search search(values);
    for (const float level : {-127.0F, -135.0F, -119.0F, -111.0F, 113.0F, 121.0F}) {
      search.Try(search.Refit({StepsWithPeakAt(search, level), {}}));
    }
    Search::Grids stored{};
    for (size_t lane = 0; lane < kLanes; ++lane) {
      blocks[lane].scale = ToFloat16(search.best().step[lane]);
      if (!IsFinite(blocks[lane].scale)) return false;
      stored.step[lane] = ToFloat(blocks[lane].scale);
    }
    const auto runs =
        std::bit_cast<std::array<PackedCodes<4>::Codes, kLanes>>(search.Codes(stored));
    for (size_t lane = 0; lane < kLanes; ++lane) blocks[lane].codes.Pack(runs[lane]);
    return true;
  }

  void Decode(float* values) const {
    const float step = ToFloat(scale);
    const auto unpacked = codes.Unpack();
    for (size_t i = 0; i < kValues; ++i) values[i] = step * Iq4Levels::Level(unpacked[i]);
  }

  Float16 scale;
  PackedCodes<4> codes;
};

// MXFP4: 2^(exponent - 128) * kDoubledFp4Levels[code].
struct Mxfp4Block {
  static constexpr size_t kValues = kSmallBlockValues;

  bool Encode(const float* values) {
    const Extremes extremes = FindExtremes<kValues>(values);
    if (!extremes.finite()) return false;
    // The peak lands from 7 up to 14 units: beyond that, coarser steps do less harm than clipping.
    const float peak = std::max(extremes.max, -extremes.min);
    exponent = std::max((std::bit_cast<uint32_t>(peak / 7) >> 23 & 0xff) + 1, 2U);
    const float inverse = 1 / Unit();
    PackedCodes<4>::Codes unpacked{};
    for (size_t i = 0; i < kValues; ++i) {
      const float doubled = 2 * std::abs(values[i]) * inverse;
      int code = values[i] < 0 ? 8 : 0;
      for (size_t k = 0; k < 7; ++k) {
        code += doubled > kDoubledFp4Levels[k] + kDoubledFp4Levels[k + 1] ? 1 : 0;
      }
      unpacked[i] = code;
    }
    codes.Pack(unpacked);
    return peak < 0x1.cp127F;  // Above this, the peak rounds to 2^128.
  }

  void Decode(float* values) const {
    const float unit = Unit();
    const auto unpacked = codes.Unpack();
    for (size_t i = 0; i < kValues; ++i) values[i] = unit * kDoubledFp4Levels[unpacked[i]];
  }

  float Unit() const {
    return std::bit_cast<float>(exponent < 2 ? 0x200000U << exponent : (exponent - 1U) << 23);
  }

  uint8_t exponent;
  PackedCodes<4> codes;
};

}  // namespace weft
