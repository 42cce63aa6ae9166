#include "src/quantization/retired_formats.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "src/base/float16.h"
#include "src/quantization/make_format.h"
#include "src/quantization/small_blocks.h"

namespace weft {
namespace {

using Codes = PackedCodes<4>::Codes;
using Values = std::array<float, kSmallBlockValues>;

// Byte j holds the codes 2j and 2j + 1.
struct AdjacentCodes {
  void Pack(const Codes& codes) {
    for (size_t j = 0; j < bytes.size(); ++j) bytes[j] = codes[2 * j] | codes[2 * j + 1] << 4;
  }

  Codes Unpack() const {
    Codes codes{};
    for (size_t j = 0; j < bytes.size(); ++j) {
      codes[2 * j] = bytes[j] & 15;
      codes[2 * j + 1] = bytes[j] >> 4;
    }
    return codes;
  }

  PackedCodes<4> Upgrade() const {
    PackedCodes<4> current{};
    current.Pack(Unpack());
    return current;
  }

  std::array<uint8_t, kSmallBlockValues / 2> bytes;
};

// Q4_0: scale * (code - 8).
struct OldCenteredBlock {
  CenteredBlock<4> Upgrade() const { return {ToFloat16(scale), codes.Upgrade()}; }

  float scale;
  AdjacentCodes codes;
};

// Q4_1: scale * code + min.
struct OldOffsetBlock {
  OffsetBlock<4> Upgrade() const { return {ToFloat16(scale), ToFloat16(min), codes.Upgrade()}; }

  float scale;
  float min;
  AdjacentCodes codes;
};

// Q4_1_O: scale * code + min, but for the value of the largest magnitude, which is kept apart.
struct OutlierBlock {
  static constexpr size_t kValues = kSmallBlockValues;

  bool Encode(const float* values) {
    const Extremes all = FindExtremes<kValues>(values);
    if (!all.finite()) return false;
    index = std::find(values, values + kValues, FindPeak(values, all)) - values;
    outlier = ToFloat16(values[index]);
    if (!IsFinite(outlier)) return false;

    Values others{};
    std::copy_n(values, kValues, others.begin());
    others[index] = others[index ^ 1];
    const Extremes extremes = FindExtremes<kValues>(others.data());
    others[index] = extremes.min;  // Its code is 0.
    const float step = (extremes.max - extremes.min) / PackedCodes<4>::kLargest;
    const float inverse = InverseOrZero(step);
    Codes unpacked{};
    for (size_t i = 0; i < kValues; ++i) {
      unpacked[i] = RoundHalfAway((others[i] - extremes.min) * inverse);
    }
    scale = ToFloat16(step);
    min = ToFloat16(extremes.min);
    codes.Pack(unpacked);
    return true;
  }

  void Decode(float* values) const {
    OffsetBlock<4>{scale, min, codes.Upgrade()}.Decode(values);
    if (index < kValues) values[index] = ToFloat(outlier);
  }

  std::array<Float16, kValues> Upgrade() const {
    Values values{};
    Decode(values.data());
    std::array<Float16, kValues> halves{};
    std::transform(values.begin(), values.end(), halves.begin(), ToFloat16);
    return halves;
  }

  Float16 scale;
  Float16 min;
  uint16_t index;  // rwkv.cpp gives a block of zeros 0xffff.
  Float16 outlier;
  AdjacentCodes codes;
};

template <class Block>
void UpgradeBlocks(std::span<const std::byte> blocks, std::byte* upgraded) {
  for (size_t i = 0; i < blocks.size() / sizeof(Block); ++i) {
    Block block;
    std::memcpy(&block, &blocks[i * sizeof(Block)], sizeof(Block));
    const auto successor = block.Upgrade();
    std::memcpy(upgraded + i * sizeof(successor), &successor, sizeof(successor));
  }
}

template <class Block>
constexpr RetiredFormat MakeRetiredFormat(const char* name, weft_datatype successor) {
  return {name, kSmallBlockValues, sizeof(Block), successor, UpgradeBlocks<Block>};
}

constexpr Format kOutlierFormat = MakeFormat<OutlierBlock>(weft_datatype_invalid, "q4_1_o");

constexpr std::array kRetiredFormats = {
    MakeRetiredFormat<OldCenteredBlock>("q4_0_2023", weft_datatype_q4_0),
    MakeRetiredFormat<OldOffsetBlock>("q4_1_2023", weft_datatype_q4_1),
    MakeRetiredFormat<OutlierBlock>(kOutlierFormat.name, weft_datatype_fp16),
};

}  // namespace

std::span<const RetiredFormat> RetiredFormats() { return kRetiredFormats; }

const Format& OutlierFormat() { return kOutlierFormat; }

}  // namespace weft
