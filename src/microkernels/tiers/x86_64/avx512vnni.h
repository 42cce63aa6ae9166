// x86-64-v4 with VNNI.
#pragma once

#include "src/microkernels/dot/vnni.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_AVX3);

constexpr size_t kPanelColumns = 32;
constexpr size_t kIntegerTileRows = 8;
constexpr size_t kShortIntegerTileRows = 4;
constexpr size_t kFloatTileRows = 12;

}  // namespace weft::WEFT_TIER
