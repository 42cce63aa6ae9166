// The dot step of SSSE3 and AVX2.
#pragma once

#include <immintrin.h>

#include "src/microkernels/dot/dot.h"

namespace weft::WEFT_TIER {

#if HWY_TARGET == HWY_AVX2
#define WEFT_X86(name) _mm256_##name
#else
#define WEFT_X86(name) _mm_##name
#endif

WEFT_INLINE Ints AddHalves(Ints sums) {
  return {WEFT_X86(madd_epi16)(sums.raw, WEFT_X86(set1_epi16)(1))};
}

template <int kBits, bool kUnpacked>
struct Dot : NarrowSums {
  WEFT_INLINE static Ints Step(Ints sums, Words codes, Ints inputs) {
    auto next = WEFT_X86(add_epi16)(sums.raw, WEFT_X86(maddubs_epi16)(codes.raw, inputs.raw));
    asm volatile("" : "+x"(next));  // Reassociating the additions would spill the tile.
    return {next};
  }
  WEFT_INLINE static Ints Finish(Ints sums) { return AddHalves(sums); }

  // Into both halves of each lane.
  WEFT_INLINE static Ints PrepareMultiplier(Ints multiplier) {
    alignas(16) static constexpr int32_t kLowHalves[] = {0x01000100, 0x05040504, 0x09080908,
                                                         0x0d0c0d0c};
    return hn::TableLookupBytes(multiplier, hn::LoadDup128(kI32, kLowHalves));
  }
  WEFT_INLINE static Ints Finish(Ints sums, Ints multiplier) {
    return {WEFT_X86(madd_epi16)(sums.raw, multiplier.raw)};
  }
};

// One step of 8-bit codes fills int16, even with its pairs of inputs opposed.
template <bool kUnpacked>
struct Dot<8, kUnpacked> : WideSums {
  static constexpr bool kNeedsOpposedPairs = true;

  WEFT_INLINE static Ints Step(Ints sums, Words codes, Ints inputs) {
    sums += AddHalves({WEFT_X86(maddubs_epi16)(codes.raw, inputs.raw)});
    asm volatile("" : "+x"(sums.raw));
    return sums;
  }
};

#undef WEFT_X86

}  // namespace weft::WEFT_TIER
