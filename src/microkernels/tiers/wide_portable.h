// For tests: the layout, tiles and integer arithmetic of avx512vnni, on any CPU.
#pragma once

#include "src/microkernels/dot/portable.h"
#include "src/microkernels/tiers/tuning.h"

namespace weft::WEFT_TIER {

constexpr Tuning kTuning = kAvx512Tuning;

}  // namespace weft::WEFT_TIER
