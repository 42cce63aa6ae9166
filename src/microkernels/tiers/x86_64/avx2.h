// x86-64-v3.
#pragma once

#include "src/microkernels/dot/maddubs.h"
#include "src/microkernels/tiers/tuning.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_AVX2);

constexpr Tuning kTuning = {.float_tile_rows = 6};

}  // namespace weft::WEFT_TIER
