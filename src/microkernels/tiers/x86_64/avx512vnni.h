// x86-64-v4 with VNNI.
#pragma once

#include "src/microkernels/dot/vnni.h"
#include "src/microkernels/tiers/tuning.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_AVX3);

constexpr Tuning kTuning = kAvx512Tuning;

}  // namespace weft::WEFT_TIER
