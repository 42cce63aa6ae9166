// NUQ's tables of 16 SFP8 centres. A byte shuffle reads one table in each 128 bits of a vector.
#pragma once

#include "src/microkernels/tier.h"
#include "weft.h"

namespace weft::WEFT_TIER {

constexpr size_t kTableBytes = WEFT_NUQ_CLUSTERS;
constexpr size_t kTablesPerVector = kVectorBytes / kTableBytes;

WEFT_INLINE Bytes SplatByte(uint8_t byte) { return hn::Set(kU8, byte); }
WEFT_INLINE Bytes LoadBytes(const std::byte* from) {
  return hn::LoadU(kU8, reinterpret_cast<const uint8_t*>(from));
}

// The low and the high bytes of centres as bf16, which holds them exactly.
struct Centres {
  Bytes low;
  Bytes high;
};

// A code of c is the bf16 0x3400 + 16 c, plus 16 more for each code of the coarse range below it.
WEFT_INLINE Centres DecodeSfp8(Bytes sfp8) {
  const Bytes code = sfp8 & SplatByte(0x7f);
  const Bytes steps = code + hn::Min(code, SplatByte(64));
  const Bytes high = (hn::ShiftRight<4>(steps) + SplatByte(0x34)) | (sfp8 ^ code);
  return {hn::ShiftLeft<4>(steps), hn::IfThenZeroElse(code == hn::Zero(kU8), high)};
}

}  // namespace weft::WEFT_TIER
