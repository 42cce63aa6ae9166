// x86-64-v3 with AVX-VNNI. Panels and float tiles are those of avx2.
#pragma once

#include "src/microkernels/dot/vnni.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_AVX2);

constexpr size_t kPanelColumns = 16;
constexpr size_t kIntegerTileRows = 6;
constexpr size_t kShortIntegerTileRows = 3;
constexpr size_t kFloatTileRows = 6;

}  // namespace weft::WEFT_TIER
