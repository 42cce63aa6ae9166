// The register tile for quantized weights and int8 activations.
//
// A tier's Dot<kBits> sums code x input over the four bytes of each lane: it Starts from a group's
// seed, takes Steps, and Finishes with int32 sums.
#pragma once

#include "src/microkernels/float_tile.h"
#include "src/microkernels/gemm/groups.h"

namespace weft::WEFT_TIER {

// Adds the products of one part of a group. `inputs` has that group of each row.
template <size_t kRows, class Group>
WEFT_INLINE void AddScaledDots(const Group& weights, size_t part,
                               Rows<const GroupFor<Group>> inputs,
                               Accumulators<kRows, kPanelVectors>& sums) {
  using Step = Dot<Group::kBits>;
  constexpr size_t kSteps = kGroupSteps / Group::kParts;
  constexpr size_t kVectors = Group::kVectorsAtOnce;
  Ints dots[kRows][kPanelVectors];
  ForEachTile<kVectors, 0>(kPanelVectors, [&](size_t first, auto) WEFT_INLINE_LAMBDA {
    WEFT_UNROLL
    for (size_t i = 0; i < kSteps; ++i) {
      const size_t step = part * kSteps + i;
      Words codes[kVectors];
      WEFT_UNROLL
      for (size_t v = 0; v < kVectors; ++v) codes[v] = weights.Codes(first + v, step);
      Accumulators<kRows, kVectors>::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
        const GroupFor<Group>& x = *inputs[r];
        Ints& dot = dots[r][first + v];
        if (i == 0) {
          const Ints seed = hn::Set(kI32, x.seeds[part]);
          dot = Group::kCentred ? Step::Start(seed, Group::kBits - x.kSeedBits) : hn::Zero(kI32);
        }
        dot = Step::Step(dot, x.Meet(codes[v], step), hn::Set(kI32, x.codes[step]));
      });
    }
  });
  sums.ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
    const Floats scale = weights.Scale(v, part) * Splat(inputs[r]->scale);
    Floats& sum = sums.at[r][v];
    sum = hn::MulAdd(hn::ConvertTo(kF32, Step::Finish(dots[r][v])), scale, sum);
    if constexpr (Group::kHasOffset) {
      sum = hn::MulAdd(weights.Offset(v, part), Splat(inputs[r]->sums[part]), sum);
    }
  });
}

// One panel x kRows rows, over `depth` inputs. `on_group` is called once per group.
template <size_t kRows, class Block>
WEFT_INLINE void IntegerTile(Rows<const GroupFor<Block>> rows, const Block* blocks, size_t depth,
                             OutputRows output, bool resume, const auto& on_group) {
  Accumulators<kRows, kPanelVectors> sums(output, resume);
  ForEachGroup(blocks, depth, [&](size_t index, const auto& group) WEFT_INLINE_LAMBDA {
    on_group();
    WEFT_UNROLL
    for (size_t part = 0; part < Block::kParts; ++part) {
      AddScaledDots(group, part, rows.From(0, index), sums);
    }
  });
  sums.StoreTo(output);
}

}  // namespace weft::WEFT_TIER
