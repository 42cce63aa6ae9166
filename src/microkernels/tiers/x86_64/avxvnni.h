// x86-64-v3 with AVX-VNNI. Panels and float tiles are those of avx2.
#pragma once

#include "src/microkernels/dot/vnni.h"
#include "src/microkernels/tiers/tuning.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_AVX2);

constexpr Tuning kTuning = {.float_tile_rows = 6, .integer_tile_rows = 6, .memory_streams = 1};

}  // namespace weft::WEFT_TIER
