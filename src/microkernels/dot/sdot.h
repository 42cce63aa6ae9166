// The dot step of Arm's dot-product extension.
#pragma once

#include "src/microkernels/dot/neon.h"

namespace weft::WEFT_TIER {

struct Sdot {
  template <int kLane>
  WEFT_INLINE static int32x4_t Run(Ints sums, Words codes, int8x16_t inputs) {
    return vdotq_laneq_s32(sums.raw, AsInt8(codes), inputs, kLane);
  }
};

template <int kBits, bool kUnpacked>
struct Dot : SignedCodes<kBits, LaneSteps<Sdot>> {};

}  // namespace weft::WEFT_TIER
