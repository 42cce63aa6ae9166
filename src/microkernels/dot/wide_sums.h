// What the dot steps that add four unsigned-by-signed products straight into int32 have in common.
#pragma once

#include "src/microkernels/simd.h"

namespace weft::WEFT_TIER {

WEFT_INLINE int32_t DotSeed(int32_t first_pairs, int32_t second_pairs) {
  return first_pairs + second_pairs;
}

template <int kBits>
struct WideSums {
  WEFT_INLINE static Words Prepare(Words codes) { return codes; }
  WEFT_INLINE static Ints Start(Ints seed) { return hn::ShiftLeft<kBits - 4>(seed); }
  WEFT_INLINE static Ints Finish(Ints sums) { return sums; }
};

}  // namespace weft::WEFT_TIER
