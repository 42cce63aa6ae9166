// What the dot steps whose sums are int32 have in common.
#pragma once

#include "src/microkernels/simd.h"

namespace weft::WEFT_TIER {

struct WideSums {
  static constexpr bool kNeedsOpposedPairs = false;

  WEFT_INLINE static int32_t Seed(int32_t first_pairs, int32_t second_pairs) {
    return first_pairs + second_pairs;
  }
  WEFT_INLINE static Ints Start(Ints seed, int shift) {
    if (shift < 0) return hn::ShiftRightSame(seed, -shift);
    return shift > 0 ? hn::ShiftLeftSame(seed, shift) : seed;
  }
  WEFT_INLINE static Ints Finish(Ints sums) { return sums; }

  WEFT_INLINE static Ints PrepareMultiplier(Ints multiplier) { return multiplier; }
  WEFT_INLINE static Ints Finish(Ints sums, Ints multiplier) { return sums * multiplier; }
};

}  // namespace weft::WEFT_TIER
