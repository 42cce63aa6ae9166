// The register tile for quantized weights and int8 activations.
//
// A tier's Dot<kBits> sums code x input over the four bytes of each lane: it Starts from a group's
// seed, takes Steps, and Finishes with int32 sums, by itself or times a prepared multiplier.
#pragma once

#include "src/microkernels/float_tile.h"
#include "src/microkernels/gemm/activations.h"
#include "src/microkernels/gemm/blocks.h"

namespace weft::WEFT_TIER {

// One panel x kRows rows.
template <size_t kRows, class Kind>
class IntegerTile {
 public:
  using Inputs = Rows<const GroupFor<Kind>>;

  WEFT_INLINE IntegerTile(OutputRows output, bool resume) : sums_(output, resume) {}

  // `inputs` has each row's groups for this block. `on_group` is called once per group.
  WEFT_INLINE void Add(const auto& block, Inputs inputs, const auto& on_group) {
    const auto& multipliers = block.Multipliers();
#pragma GCC unroll 1
    for (size_t first = 0; first < Kind::kGroups; first += Kind::kGroupsPerScale) {
      Dots totals;
      Sums::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA { totals[r][v] = hn::Zero(kI32); });
#pragma GCC unroll 1
      for (size_t group = first; group < first + Kind::kGroupsPerScale; ++group) {
        on_group();
        AddGroup(block, multipliers, group, inputs, totals);
      }
      Sums::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
        const Floats scale = block.Scale(v) * Splat(inputs[r][first].scale);
        sums_.at[r][v] = hn::MulAdd(hn::ConvertTo(kF32, totals[r][v]), scale, sums_.at[r][v]);
      });
    }
    if constexpr (Kind::kHasOffset) AddOffsets(block, inputs);
  }

  WEFT_INLINE void StoreTo(OutputRows output) const { sums_.StoreTo(output); }

 private:
  using Step = Dot<Kind::kBits>;
  using Sums = Accumulators<kRows, kPanelVectors>;
  using Dots = Ints[kRows][kPanelVectors];

  template <class Block>
  WEFT_INLINE static void SumPart(const Block& block, size_t group, size_t part, Inputs inputs,
                                  Dots& dots) {
    constexpr size_t kSteps = kGroupSteps / Kind::kParts;
    constexpr size_t kVectors = Block::kVectorsAtOnce;
    ForEachTile<kVectors, 0>(kPanelVectors, [&](size_t first, auto) WEFT_INLINE_LAMBDA {
      WEFT_UNROLL
      for (size_t step = part * kSteps; step < (part + 1) * kSteps; ++step) {
        Words codes[kVectors];
        WEFT_UNROLL
        for (size_t v = 0; v < kVectors; ++v) codes[v] = block.Codes(first + v, group, step);
        Accumulators<kRows, kVectors>::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
          const GroupFor<Kind>& x = inputs[r][group];
          Ints& dot = dots[r][first + v];
          if (step == part * kSteps) {
            const Ints seed = hn::Set(kI32, x.seeds[part]);
            dot = Kind::kCentred ? Step::Start(seed, Kind::kBits - x.kSeedBits) : hn::Zero(kI32);
          }
          dot = Step::Step(dot, x.Meet(codes[v], step), hn::Set(kI32, x.codes[step]));
        });
      }
    });
  }

  WEFT_INLINE static void AddGroup(const auto& block, const auto& multipliers, size_t group,
                                   Inputs inputs, Dots& totals) {
    WEFT_UNROLL
    for (size_t part = 0; part < Kind::kParts; ++part) {
      Dots dots;
      SumPart(block, group, part, inputs, dots);
      Sums::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
        if constexpr (Kind::kGroups == 1) {
          totals[r][v] = Step::Finish(dots[r][v]);
        } else {
          totals[r][v] += Step::Finish(dots[r][v], multipliers(v, group * Kind::kParts + part));
        }
      });
    }
  }

  WEFT_INLINE void AddOffsets(const auto& block, Inputs inputs) {
    WEFT_UNROLL
    for (size_t part = 0; part < Kind::kBlockParts; ++part) {
      Sums::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
        const Floats sum = Splat(inputs[r][part / Kind::kParts].sums[part % Kind::kParts]);
        sums_.at[r][v] = hn::MulAdd(block.Offset(v, part), sum, sums_.at[r][v]);
      });
    }
  }

  Sums sums_;
};

}  // namespace weft::WEFT_TIER
