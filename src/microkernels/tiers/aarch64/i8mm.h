// Armv8.2 with int8 matrix products. Panels and float tiles are those of the baseline.
#pragma once

#include "src/microkernels/dot/usmmla.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_NEON);

constexpr size_t kPanelColumns = 16;
constexpr size_t kIntegerTileRows = 4;
constexpr size_t kShortIntegerTileRows = 4;
constexpr size_t kFloatTileRows = 4;

}  // namespace weft::WEFT_TIER
