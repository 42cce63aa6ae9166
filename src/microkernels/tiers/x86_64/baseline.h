// x86-64-v2.
#pragma once

#include "src/microkernels/dot/maddubs.h"
#include "src/microkernels/tiers/tuning.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_SSE4);

constexpr Tuning kTuning = {.panel_columns = 8, .short_integer_tile_rows = 2};

}  // namespace weft::WEFT_TIER
