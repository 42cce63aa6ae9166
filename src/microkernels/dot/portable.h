// VNNI's dot step, in portable code.
#pragma once

#include "src/microkernels/dot/dot.h"

namespace weft::WEFT_TIER {

template <int kBits, bool kUnpacked>
struct Dot : WideSums {
  static Ints Step(Ints sums, Words codes, Ints inputs) {
    for (int shift = 0; shift < 32; shift += 8) {
      const Words code = hn::ShiftRightSame(codes, shift) & SplatBits(0xff);
      sums += hn::BitCast(kI32, code) * hn::ShiftRight<24>(hn::ShiftLeftSame(inputs, 24 - shift));
    }
    return sums;
  }
};

}  // namespace weft::WEFT_TIER
