// What the dot steps that add four unsigned-by-signed products straight into int32 have in common.
#pragma once

#include "src/microkernels/simd.h"

namespace weft::WEFT_TIER {

WEFT_INLINE int32_t DotSeed(int32_t first_pairs, int32_t second_pairs) {
  return first_pairs + second_pairs;
}

constexpr bool kDotNeedsOpposedPairs = false;

struct WideSums {
  WEFT_INLINE static Ints Start(Ints seed, int shift) {
    if (shift < 0) return hn::ShiftRightSame(seed, -shift);
    return shift > 0 ? hn::ShiftLeftSame(seed, shift) : seed;
  }
  WEFT_INLINE static Ints Finish(Ints sums) { return sums; }
};

}  // namespace weft::WEFT_TIER
