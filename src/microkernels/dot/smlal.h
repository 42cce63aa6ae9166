// The dot step of Armv8.0, which multiplies half a vector of bytes into 16-bit lanes.
#pragma once

#include "src/microkernels/dot/neon.h"

namespace weft::WEFT_TIER {

// With the even bytes in the low half and the odd ones in the high half, the two halves' products
// add up to those of neighbouring pairs.
template <int kBits, class Sums>
struct SplitBytes : SignedCodes<kBits, Sums> {
  WEFT_INLINE static Words Operand(const auto& codes_of, size_t step) {
    return Split(SignedCodes<kBits, Sums>::Operand(codes_of, step));
  }
  WEFT_INLINE static Words Inputs(auto groups, size_t row, size_t step) {
    return Split(hn::BitCast(kU32, Sums::Inputs(groups, row, step)));
  }

 private:
  WEFT_INLINE static Words Split(Words bytes) {
    alignas(16) static constexpr uint8_t kOrder[] = {0, 2, 4, 6, 8, 10, 12, 14,
                                                     1, 3, 5, 7, 9, 11, 13, 15};
    return hn::BitCast(kU32, hn::TableLookupBytes(bytes, hn::Load(kU8, kOrder)));
  }
};

template <int kBits, bool kUnpacked>
struct Dot : SplitBytes<kBits, NarrowSums> {
  WEFT_INLINE static Ints Step(Ints sums, Words codes, Words inputs) {
    const int16x8_t low = vmlal_s8(vreinterpretq_s16_s32(sums.raw), vget_low_s8(AsInt8(codes)),
                                   vget_low_s8(AsInt8(inputs)));
    return InOrder(vreinterpretq_s32_s16(vmlal_high_s8(low, AsInt8(codes), AsInt8(inputs))));
  }
  WEFT_INLINE static Ints Finish(Ints sums) {
    return Ints(vpaddlq_s16(vreinterpretq_s16_s32(sums.raw)));
  }
  WEFT_INLINE static Ints Finish(Ints sums, Ints multiplier) { return Finish(sums) * multiplier; }
};

// One step of 8-bit codes fills int16.
template <bool kUnpacked>
struct Dot<8, kUnpacked> : SplitBytes<8, WideSums> {
  WEFT_INLINE static Ints Step(Ints sums, Words codes, Words inputs) {
    const int16x8_t low = vmull_s8(vget_low_s8(AsInt8(codes)), vget_low_s8(AsInt8(inputs)));
    return InOrder(vpadalq_s16(sums.raw, vmlal_high_s8(low, AsInt8(codes), AsInt8(inputs))));
  }
};

}  // namespace weft::WEFT_TIER
