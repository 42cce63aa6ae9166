// Activations as the tiles read them: int8 groups for quantized weights, or floats.
#pragma once

#include "src/microkernels/gemm.h"
#include "src/microkernels/gemm/formats.h"

namespace weft::WEFT_TIER {

// 32 activations, each `scale` x its code. The seeds are DotSeed of -8 x the sums of the codes:
// starting a dot product from them subtracts the weights' zero point for free.
struct ActivationGroup {
  int32_t codes[kGroupSteps];
  float scale;
  float sum;  // Of the rounded activations, for the weights' offsets.
  int32_t seed;
  int32_t half_seeds[2];
};

WEFT_INLINE void QuantizeGroup(const float* values, ActivationGroup& group) {
  constexpr size_t kVectors = kGroupValues / kLanes;
  Ints magnitudes = hn::Zero(kI32);
  WEFT_UNROLL
  for (size_t v = 0; v < kVectors; ++v) {
    magnitudes = WithMagnitude(magnitudes, Load(values + v * kLanes));
  }
  const Floats peak = PeakOf(magnitudes);
  const Floats factor = Int8Factor(peak);

  Ints halves[2] = {hn::Zero(kI32), hn::Zero(kI32)};
  WEFT_UNROLL
  for (size_t v = 0; v < kVectors; ++v) {
    const Ints codes = RoundSmall(Load(values + v * kLanes) * factor);
    Store(codes, reinterpret_cast<int8_t*>(group.codes) + v * kLanes);
    halves[2 * v / kVectors] += codes;
  }

  // One reduction gives two sums, in the halves of a word: of each step's first and second pair.
  const auto is_second = hn::TestBit(hn::Iota(kI32, 0), hn::Set(kI32, 2));
  int32_t first[2];
  int32_t second[2];
  WEFT_UNROLL
  for (size_t half = 0; half < 2; ++half) {
    const Ints placed = hn::IfThenElse(is_second, hn::ShiftLeft<16>(halves[half]), halves[half]);
    const int32_t both = hn::GetLane(hn::SumOfLanes(kI32, placed));
    first[half] = static_cast<int16_t>(both);
    second[half] = static_cast<int32_t>((int64_t{both} - first[half]) >> 16);
    group.half_seeds[half] = DotSeed(-8 * first[half], -8 * second[half]);
  }
  group.seed = DotSeed(-8 * (first[0] + first[1]), -8 * (second[0] + second[1]));
  group.scale = hn::GetLane(peak) / 127;
  group.sum = group.scale * static_cast<float>(first[0] + first[1] + second[0] + second[1]);
}

// A prepared row is RowStride(depth) Elements, each of which stands for kValues inputs.
struct QuantizedActivations {
  using Element = ActivationGroup;
  static constexpr char kName[] = "int8";
  static constexpr size_t kValues = kGroupValues;

  static size_t RowStride(size_t depth) { return GroupsIn(depth); }

  static void Prepare(const float* row, size_t depth, std::byte* prepared) {
    auto* groups = reinterpret_cast<ActivationGroup*>(prepared);
    for (size_t i = 0; i < depth / kValues; ++i) QuantizeGroup(row + i * kValues, groups[i]);
    if (const size_t rest = depth % kValues; rest > 0) {
      float padded[kValues] = {};
      std::memcpy(padded, row + depth - rest, rest * sizeof(float));
      QuantizeGroup(padded, groups[depth / kValues]);
    }
  }
};

struct FloatActivations {
  using Element = float;
  static constexpr char kName[] = "f32";
  static constexpr size_t kValues = 1;

  // An odd number of cache lines, which spreads rows over the cache's sets.
  static size_t RowStride(size_t depth) { return ((depth + 15) / 16 | 1) * 16; }

  static void Prepare(const float* row, size_t depth, std::byte* prepared) {
    std::memcpy(prepared, row, depth * sizeof(float));
  }
};

template <class Activations>
size_t RowBytes(size_t depth) {
  return Activations::RowStride(depth) * sizeof(typename Activations::Element);
}

template <class Activations>
constexpr ActivationFormat kActivationFormat = {Activations::kName, RowBytes<Activations>,
                                                Activations::Prepare};

}  // namespace weft::WEFT_TIER
