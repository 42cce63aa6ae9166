// Armv8.0.
#pragma once

#include "src/microkernels/dot/smlal.h"
#include "src/microkernels/tiers/tuning.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_NEON);

constexpr Tuning kTuning = {.short_integer_tile_rows = 2};

}  // namespace weft::WEFT_TIER
