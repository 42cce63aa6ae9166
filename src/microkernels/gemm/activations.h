// Activations as the tiles read them: int8 groups for quantized weights, or floats.
#pragma once

#include "src/microkernels/gemm.h"
#include "src/microkernels/gemm/fields.h"

namespace weft::WEFT_TIER {

constexpr size_t kGroupVectors = kGroupValues / kLanes;

using GroupCodes = Ints[kGroupVectors];

// 32 activations, each `scale` x its code, in as many parts as the weights have scales. Starting a
// part's dot product from its seed subtracts the weights' zero point for free.
template <size_t kParts>
struct ActivationGroup {
  // The width of the codes whose zero point the seeds hold: the commonest, which needs no shift.
  static constexpr int kSeedBits = kParts == 1 ? 4 : 6;

  WEFT_INLINE void Fill(float unit, const GroupCodes& rounded) {
    constexpr size_t kPartVectors = kGroupVectors / kParts;
    constexpr int32_t kZeroPoint = 1 << (kSeedBits - 1);
    scale = unit;
    WEFT_UNROLL
    for (size_t part = 0; part < kParts; ++part) {
      Ints total = hn::Zero(kI32);
      WEFT_UNROLL
      for (size_t v = part * kPartVectors; v < (part + 1) * kPartVectors; ++v) {
        Store(rounded[v], reinterpret_cast<int8_t*>(codes) + v * kLanes);
        total += rounded[v];
      }
      // One reduction gives two sums, in the halves of a word: of each step's two pairs.
      const auto is_second = hn::TestBit(hn::Iota(kI32, 0), hn::Set(kI32, 2));
      const int32_t both = SumOf(hn::IfThenElse(is_second, hn::ShiftLeft<16>(total), total));
      const int32_t first = static_cast<int16_t>(both);
      const auto second = static_cast<int32_t>((int64_t{both} - first) >> 16);
      seeds[part] = Dot<kSeedBits>::Seed(-kZeroPoint * first, -kZeroPoint * second);
      sums[part] = scale * static_cast<float>(first + second);
    }
  }

  // The weights' codes as this row's dot step takes them.
  WEFT_INLINE static Words Meet(Words weights, size_t /*step*/) { return weights; }

  int32_t codes[kGroupSteps];
  float scale;
  float sums[kParts];  // Of the rounded activations, for the weights' offsets.
  int32_t seeds[kParts];
};

// For a dot step that adds two products in int16, against 8-bit codes. Products of opposite sign
// cannot saturate it. So where a pair of activations has one sign, the second is negated and meets
// the complement of its weight's code: c x a = (255 - c) x -a + 255 x a, whose last term joins the
// seed.
struct OpposedGroup {
  static constexpr int kSeedBits = 8;

  // What to exclusive-or a step's codes with: a vector for each choice of pairs to complement.
  struct Masks {
    constexpr Masks() {
      for (size_t i = 0; i < 4 * kLanes; ++i) {
        words[i] = i / kLanes % 2 * 0xff00 + i / kLanes / 2 * 0xff000000;
      }
    }
    alignas(kVectorBytes) uint32_t words[4 * kLanes] = {};
  };

  WEFT_INLINE void Fill(float unit, const GroupCodes& rounded) {
    scale = unit;
    Ints total = hn::Zero(kI32);
    uint64_t negated = 0;  // A bit for each activation.
    WEFT_UNROLL
    for (size_t v = 0; v < kGroupVectors; ++v) {
      const Ints x = rounded[v];
      const auto negates = hn::OddEven(x ^ hn::DupEven(x), hn::Set(kI32, -1)) > hn::Set(kI32, -1);
      const Ints opposed = hn::IfThenElse(negates, hn::Neg(x), x);
      Store(opposed, reinterpret_cast<int8_t*>(codes) + v * kLanes);
      total += hn::ShiftLeft<7>(opposed) + hn::IfThenElseZero(negates, x);
      uint64_t bits = 0;
      hn::StoreMaskBits(kI32, negates, reinterpret_cast<uint8_t*>(&bits));
      negated |= bits << v * kLanes;
    }
    seeds[0] = SumOf(hn::Neg(total));  // Lanes may wrap, as they do for NaN.

    // From bits 1 and 3 of each nibble to the low bits of each byte.
    negated = (negated >> 1 & 0x11111111) | (negated >> 2 & 0x22222222);
    negated = (negated | negated << 16) & 0x0000ffff0000ffff;
    negated = (negated | negated << 8) & 0x00ff00ff00ff00ff;
    negated = ((negated | negated << 4) & 0x0f0f0f0f0f0f0f0f) * kLanes;
    std::memcpy(masks, &negated, sizeof(negated));
  }

  WEFT_INLINE Words Meet(Words weights, size_t step) const {
    static constexpr Masks kMasks;
    return weights ^ hn::Load(kU32, kMasks.words + masks[step]);
  }

  int32_t codes[kGroupSteps];
  float scale;
  int32_t seeds[1];
  uint8_t masks[kGroupSteps];  // Where the mask of each step starts.
};

template <class Kind>
using GroupFor = std::conditional_t<Kind::kBits == 8 && Dot<8>::kNeedsOpposedPairs, OpposedGroup,
                                    ActivationGroup<Kind::kParts>>;

// A prepared row is RowStride(depth) Elements, each of which stands for kValues inputs.
template <class Group, size_t kBlockGroups>
struct QuantizedActivations {
  using Element = Group;
  static constexpr char kName[] = "int8";
  static constexpr size_t kValues = kGroupValues;

  static size_t RowStride(size_t depth) { return GroupsIn(depth); }

  static void Prepare(const float* row, size_t depth, std::byte* prepared) {
    auto* groups = reinterpret_cast<Group*>(prepared);
    const size_t whole = depth / kBlockValues;
    for (size_t first = 0; first < whole; first += kBatch) {
      Quantize(row + first * kBlockValues, Least(kBatch, whole - first),
               groups + first * kBlockGroups);
    }
    if (depth % kBlockValues == 0) return;
    float padded[kBlockValues] = {};
    std::memcpy(padded, row + whole * kBlockValues, depth % kBlockValues * sizeof(float));
    Quantize(padded, 1, groups + whole * kBlockGroups);
  }

 private:
  static constexpr size_t kBlockValues = kBlockGroups * kValues;
  static constexpr size_t kBatch = 16;

  // Each stage runs over all blocks, whose long chains of dependent steps then overlap.
  [[gnu::noinline]] static void Quantize(const float* values, size_t blocks, Group* groups) {
    float peaks[kBatch] = {};
    for (size_t block = 0; block < blocks; ++block) {
      Ints magnitudes = hn::Zero(kI32);
      WEFT_UNROLL
      for (size_t i = 0; i < kBlockValues; i += kLanes) {
        magnitudes = WithMagnitude(magnitudes, Load(values + block * kBlockValues + i));
      }
      peaks[block] = hn::GetLane(PeakOf(magnitudes));
    }
    float factors[kBatch];
    float units[kBatch];
    for (size_t i = 0; i < kBatch; i += kLanes) {
      Store(Int8Factor(Load(peaks + i)), factors + i);
      Store(Load(peaks + i) / Splat(127), units + i);
    }
    for (size_t group = 0; group < blocks * kBlockGroups; ++group) {
      const Floats factor = Splat(factors[group / kBlockGroups]);
      GroupCodes rounded;
      WEFT_UNROLL
      for (size_t v = 0; v < kGroupVectors; ++v) {
        rounded[v] = RoundSmall(Load(values + group * kValues + v * kLanes) * factor);
      }
      groups[group].Fill(units[group / kBlockGroups], rounded);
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
