// For tests: the layout, tiles and integer arithmetic of avx512vnni, on any CPU.
#pragma once

#include "src/microkernels/dot/portable.h"

namespace weft::WEFT_TIER {

constexpr size_t kPanelColumns = 32;
constexpr size_t kIntegerTileRows = 8;
constexpr size_t kShortIntegerTileRows = 4;
constexpr size_t kFloatTileRows = 12;

}  // namespace weft::WEFT_TIER
