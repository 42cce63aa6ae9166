// The dot steps of Arm's int8 matrix extension.
#pragma once

#include "src/microkernels/dot/neon.h"

namespace weft::WEFT_TIER {

struct Usdot {
  template <int kLane>
  WEFT_INLINE static int32x4_t Run(Ints sums, Words codes, int8x16_t inputs) {
    return vusdotq_laneq_s32(sums.raw, hn::BitCast(kU8, codes).raw, inputs, kLane);
  }
};

// For few rows, rearranging the codes would cost what the matrix instruction saves.
template <int kBits, bool kUnpacked>
struct Dot : LaneSteps<Usdot> {};

// A step multiplies 2 columns x 8 inputs by 2 rows. Of two steps, the first takes a vector's lower
// columns and the second its upper ones. Lanes of sums alternate between the rows.
template <int kBits>
struct Dot<kBits, true> : WideSums {
  static constexpr size_t kRows = 2;

  WEFT_INLINE static Words Operand(const auto& codes_of, size_t step) {
    return step % 2 == 0 ? hn::InterleaveLower(kU32, codes_of(step), codes_of(step + 1))
                         : hn::InterleaveUpper(kU32, codes_of(step - 1), codes_of(step));
  }
  WEFT_INLINE static int8x16_t Inputs(auto groups, size_t row, size_t step) {
    constexpr hn::ScalableTag<int64_t> kI64;
    const auto first = hn::BitCast(kI64, FourSteps(*groups[row / 2 * 2], step));
    const auto second = hn::BitCast(kI64, FourSteps(*groups[row / 2 * 2 + 1], step));
    return AsInt8(step % 4 < 2 ? hn::InterleaveLower(kI64, first, second)
                               : hn::InterleaveUpper(kI64, first, second));
  }
  WEFT_INLINE static Ints Seeds(auto groups, size_t row, size_t part) {
    return hn::InterleaveLower(kI32, WideSums::Seeds(groups, row / 2 * 2, part),
                               WideSums::Seeds(groups, row / 2 * 2 + 1, part));
  }
  WEFT_INLINE static Ints Step(Ints sums, Words codes, int8x16_t inputs) {
    return InOrder(vusmmlaq_s32(sums.raw, hn::BitCast(kU8, codes).raw, inputs));
  }
  WEFT_INLINE static Ints SumsOfRow(const auto& sums, size_t row, size_t vector) {
    return row % 2 == 0 ? hn::ConcatEven(kI32, sums[row + 1][vector], sums[row][vector])
                        : hn::ConcatOdd(kI32, sums[row][vector], sums[row - 1][vector]);
  }
};

}  // namespace weft::WEFT_TIER
