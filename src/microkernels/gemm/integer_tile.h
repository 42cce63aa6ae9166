// The register tile for quantized weights and int8 activations.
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
  using Sums = Accumulators<kRows, kPanelVectors>;
  using Dots = Ints[kRows][kPanelVectors];
  template <class Block>
  static constexpr bool kUnpacked = std::is_same_v<Block, UnpackedBlock<Kind>>;

  template <class Step, class Block>
  WEFT_INLINE static void SumPart(const Block& block, size_t group, size_t part, Inputs groups,
                                  Dots& dots) {
    static_assert(kRows % Step::kRows == 0);
    constexpr size_t kSteps = kGroupSteps / Kind::kParts;
    constexpr size_t kVectors = Block::kVectorsAtOnce;
    constexpr int kSeedShift = Kind::kBits - GroupFor<Kind>::kSeedBits;
    WEFT_UNROLL
    for (size_t first = 0; first < kPanelVectors; first += kVectors) {
      WEFT_UNROLL
      for (size_t step = part * kSteps; step < (part + 1) * kSteps; ++step) {
        Words codes[kVectors];
        WEFT_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          codes[v] = kUnpacked<Block> ? block.Codes(first + v, group, step)
                                      : OperandOf<Step>(block, first + v, group, step);
        }
        Accumulators<kRows, kVectors>::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
          if (r % Step::kRows != step % Step::kRows) return;
          Ints& dot = dots[r][first + v];
          if (step < part * kSteps + Step::kRows) {
            dot = Kind::kCentred ? Step::Start(Step::Seeds(groups, r, part), kSeedShift)
                                 : hn::Zero(kI32);
          }
          dot = Step::Step(dot, groups[r]->Meet(codes[v], step), Step::Inputs(groups, r, step));
        });
      }
    }
  }

  template <class Block>
  WEFT_INLINE static void AddGroup(const Block& block, const auto& multipliers, size_t group,
                                   Inputs inputs, Dots& totals) {
    using Step = Dot<Kind::kBits, kUnpacked<Block>>;
    WEFT_UNROLL
    for (size_t part = 0; part < Kind::kParts; ++part) {
      Dots dots;
      SumPart<Step>(block, group, part, inputs.From(0, group), dots);
      Sums::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
        const Ints dot = Step::SumsOfRow(dots, r, v);
        if constexpr (Kind::kGroups == 1) {
          totals[r][v] = Step::Finish(dot);
        } else {
          totals[r][v] += Step::Finish(dot, multipliers(v, group * Kind::kParts + part));
        }
      });
    }
  }

  WEFT_INLINE void AddOffsets(const auto& block, Inputs inputs) {
    // GCC would keep, and spill, a pointer for each row and part.
    if constexpr (Kind::kGroups > 1) asm("" : "+r"(inputs.data), "+r"(inputs.stride));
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
