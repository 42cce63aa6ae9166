// x86-64-v3.
#pragma once

#include "src/microkernels/dot/maddubs.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_AVX2);

constexpr size_t kPanelColumns = 16;
constexpr size_t kIntegerTileRows = 4;
constexpr size_t kShortIntegerTileRows = 4;
constexpr size_t kFloatTileRows = 6;

}  // namespace weft::WEFT_TIER
