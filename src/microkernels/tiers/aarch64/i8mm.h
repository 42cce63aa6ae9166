// Armv8.2 with int8 matrix products. Panels and float tiles are those of the baseline.
#pragma once

#include "src/microkernels/dot/usmmla.h"
#include "src/microkernels/tiers/tuning.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_NEON);

constexpr Tuning kTuning = {};

}  // namespace weft::WEFT_TIER
