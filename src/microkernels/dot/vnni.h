// The dot step of AVX-512 VNNI.
#pragma once

#include <immintrin.h>

#include "src/microkernels/dot/wide_sums.h"

namespace weft::WEFT_TIER {

template <int kBits>
struct Dot : WideSums {
  WEFT_INLINE static Ints Step(Ints sums, Words codes, Ints inputs) {
    auto next = _mm512_dpbusd_epi32(sums.raw, codes.raw, inputs.raw);
    asm("" : "+v"(next));  // Keeps the compiler from moving the tile's sums between registers.
    return {next};
  }
};

}  // namespace weft::WEFT_TIER
