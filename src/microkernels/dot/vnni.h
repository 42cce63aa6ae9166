// The dot step of AVX-VNNI and AVX-512 VNNI.
#pragma once

#include <immintrin.h>

#include "src/microkernels/dot/dot.h"

namespace weft::WEFT_TIER {

template <int kBits, bool kUnpacked>
struct Dot : WideSums {
  WEFT_INLINE static Ints Step(Ints sums, Words codes, Ints inputs) {
#if HWY_TARGET == HWY_AVX2
    auto next = _mm256_dpbusd_avx_epi32(sums.raw, codes.raw, inputs.raw);
#else
    auto next = _mm512_dpbusd_epi32(sums.raw, codes.raw, inputs.raw);
#endif
    asm("" : "+v"(next));  // Keeps the compiler from moving the tile's sums between registers.
    return {next};
  }
};

}  // namespace weft::WEFT_TIER
