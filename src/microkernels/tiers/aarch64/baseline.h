// Armv8.0.
#pragma once

#include "src/microkernels/dot/smlal.h"

namespace weft::WEFT_TIER {

static_assert(HWY_TARGET == HWY_NEON);

constexpr size_t kPanelColumns = 16;
constexpr size_t kIntegerTileRows = 4;
constexpr size_t kShortIntegerTileRows = 2;
constexpr size_t kFloatTileRows = 4;

}  // namespace weft::WEFT_TIER
