// What a tier's dot step is, and the parts that several share.
#pragma once

#include "src/microkernels/simd.h"

namespace weft::WEFT_TIER {

// Sums code x input over the four bytes of each lane, for unsigned codes of kBits. It Starts from a
// group's seed, takes Steps, and Finishes with int32 sums, by itself or times a prepared
// multiplier. The sums are exact, so a tier may take another way over weights that were unpacked
// for many rows.
template <int kBits, bool kUnpacked = false>
struct Dot;

// The usual arrangement: a step meets one row at a time, with a column in each lane. `groups` holds
// each row's group of activations.
struct RowSteps {
  // Rows that share a step. They take turns to hold its sums.
  static constexpr size_t kRows = 1;
  static constexpr bool kNeedsOpposedPairs = false;

  // The codes as Step takes them.
  WEFT_INLINE static Words Operand(const auto& codes_of, size_t step) { return codes_of(step); }
  WEFT_INLINE static Ints Inputs(auto groups, size_t row, size_t step) {
    return hn::Set(kI32, groups[row]->codes[step]);
  }
  WEFT_INLINE static Ints Seeds(auto groups, size_t row, size_t part) {
    return hn::Set(kI32, groups[row]->seeds[part]);
  }
  WEFT_INLINE static Ints SumsOfRow(const auto& sums, size_t row, size_t vector) {
    return sums[row][vector];
  }

  WEFT_INLINE static Ints PrepareMultiplier(Ints multiplier) { return multiplier; }
};

// Seeds hold the zero point of one width of codes, and a shift gives that of another.
template <class Lanes>
WEFT_INLINE Ints ShiftSeed(Lanes lanes, Ints seed, int shift) {
  if (shift == 0) return seed;
  const auto parts = hn::BitCast(lanes, seed);
  return hn::BitCast(
      kI32, shift < 0 ? hn::ShiftRightSame(parts, -shift) : hn::ShiftLeftSame(parts, shift));
}

// A lane holds one int32 sum.
struct WideSums : RowSteps {
  WEFT_INLINE static int32_t Seed(int32_t first_pairs, int32_t second_pairs) {
    return first_pairs + second_pairs;
  }
  WEFT_INLINE static Ints Start(Ints seed, int shift) { return ShiftSeed(kI32, seed, shift); }
  WEFT_INLINE static Ints Finish(Ints sums) { return sums; }
  WEFT_INLINE static Ints Finish(Ints sums, Ints multiplier) { return sums * multiplier; }
};

// A lane holds two int16 sums, each of two of the four products per step. Sums may wrap on the way:
// with the zero point counted in, eight steps of 4- or 5-bit codes, or four of 6-bit codes, end
// within int16.
struct NarrowSums : RowSteps {
  WEFT_INLINE static int32_t Seed(int32_t first_pairs, int32_t second_pairs) {
    return static_cast<int32_t>((static_cast<uint32_t>(first_pairs) & 0xffff) |
                                static_cast<uint32_t>(second_pairs) << 16);
  }
  WEFT_INLINE static Ints Start(Ints seed, int shift) {
    return ShiftSeed(hn::ScalableTag<int16_t>(), seed, shift);
  }
};

}  // namespace weft::WEFT_TIER
