// Activations as the tiles read them: int8 groups for quantized weights, or floats.
#pragma once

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

struct QuantizedChunk {
  static constexpr size_t kValues = 2048;
  ActivationGroup groups[kValues / kGroupValues];
};

struct FloatChunk {
  static constexpr size_t kValues = 256;
  static constexpr size_t kStride = kValues + 16;  // Spreads a tile's rows over the cache's sets.
  float values[kStride];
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

inline void PrepareChunk(const float* values, size_t count, QuantizedChunk& chunk) {
  for (size_t i = 0; i < count / kGroupValues; ++i) {
    QuantizeGroup(values + i * kGroupValues, chunk.groups[i]);
  }
  if (const size_t rest = count % kGroupValues; rest > 0) {
    float padded[kGroupValues] = {};
    std::memcpy(padded, values + count - rest, rest * sizeof(float));
    QuantizeGroup(padded, chunk.groups[count / kGroupValues]);
  }
}

inline void PrepareChunk(const float* values, size_t count, FloatChunk& chunk) {
  std::memcpy(chunk.values, values, count * sizeof(float));
}

template <class Chunk>
void PrepareRow(const float* row, size_t depth, std::byte* chunk, size_t chunk_stride) {
  for (size_t k = 0; k < depth; k += Chunk::kValues, chunk += chunk_stride) {
    PrepareChunk(row + k, Least(Chunk::kValues, depth - k), *reinterpret_cast<Chunk*>(chunk));
  }
}

template <class Chunk>
constexpr ActivationFormat kActivationFormat = {Chunk::kValues, sizeof(Chunk), PrepareRow<Chunk>};

}  // namespace weft::WEFT_TIER
