// x86-64-v2.
#pragma once

#include "src/microkernels/dot/maddubs.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_SSE4);

constexpr size_t kPanelColumns = 8;
constexpr size_t kIntegerTileRows = 4;
constexpr size_t kShortIntegerTileRows = 2;
constexpr size_t kFloatTileRows = 4;

}  // namespace weft::WEFT_TIER
