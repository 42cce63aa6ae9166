// What Arm's dot steps have in common.
#pragma once

#include <arm_neon.h>

#include "src/microkernels/dot/dot.h"

namespace weft::WEFT_TIER {

WEFT_INLINE int8x16_t AsInt8(auto vector) {
  return hn::BitCast(hn::ScalableTag<int8_t>(), vector).raw;
}

// Reordering the steps would spill the tile.
WEFT_INLINE Ints InOrder(int32x4_t sums) {
  asm volatile("" : "+w"(sums));
  return Ints(sums);
}

// For instructions that multiply signed bytes. Narrow codes are such as they are.
template <int kBits, class Sums>
struct SignedCodes : Sums {};

// Flipping the top bit subtracts the zero point, which leaves nothing for the seed to do.
template <class Sums>
struct SignedCodes<8, Sums> : Sums {
  WEFT_INLINE static Words Operand(const auto& codes_of, size_t step) {
    return codes_of(step) ^ SplatBits(0x80808080);
  }
  WEFT_INLINE static Ints Start(Ints /*seed*/, int /*shift*/) { return hn::Zero(kI32); }
};

// The inputs of the four steps around `step`.
WEFT_INLINE Ints FourSteps(const auto& group, size_t step) {
  return hn::LoadU(kI32, group.codes + step / 4 * 4);
}

// Int32 sums, by an instruction that takes its inputs from one lane. That saves the broadcasts.
template <class Instruction>
struct LaneSteps : WideSums {
  struct Lane {
    int8x16_t vector;
    size_t index;
  };

  WEFT_INLINE static Lane Inputs(auto groups, size_t row, size_t step) {
    return {AsInt8(FourSteps(*groups[row], step)), step % 4};
  }
  WEFT_INLINE static Ints Step(Ints sums, Words codes, Lane inputs) {
    if (inputs.index == 0) return InOrder(Instruction::template Run<0>(sums, codes, inputs.vector));
    if (inputs.index == 1) return InOrder(Instruction::template Run<1>(sums, codes, inputs.vector));
    if (inputs.index == 2) return InOrder(Instruction::template Run<2>(sums, codes, inputs.vector));
    return InOrder(Instruction::template Run<3>(sums, codes, inputs.vector));
  }
};

}  // namespace weft::WEFT_TIER
