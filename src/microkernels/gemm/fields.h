// The packed layout, and the terms in which a format describes itself.
//
// A panel is a file's row of blocks with every field widened to kPanelColumns columns: a field at
// byte `offset` of a block lies at offset x kPanelColumns, column after column. So packed weights
// are as large as the file's, and a vector of words holds codes for kLanes columns x 4 consecutive
// inputs. Scales stay as the file has them; codes move to the one order of DenseCodes.
#pragma once

#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {

constexpr size_t kPanelVectors = kPanelColumns / kLanes;
constexpr size_t kGroupValues = 32;
constexpr size_t kStepValues = 4;  // Inputs per lane in one dot step.
constexpr size_t kGroupSteps = kGroupValues / kStepValues;

WEFT_INLINE constexpr size_t GroupsIn(size_t depth) {
  return (depth + kGroupValues - 1) / kGroupValues;
}

// In each byte, the `width` bits from bit `from` on, moved to bit `to`.
WEFT_INLINE Words MoveBits(Words word, size_t width, size_t from, size_t to) {
  if (HWY_ARCH_ARM && from > 0 && from + width == 8 && to == 0) {  // Arm can shift single bytes.
    return hn::BitCast(kU32, hn::ShiftRightSame(hn::BitCast(kU8, word), static_cast<int>(from)));
  }
  if (from > to) word = hn::ShiftRightSame(word, static_cast<int>(from - to));
  if (from < to) word = hn::ShiftLeftSame(word, static_cast<int>(to - from));
  return width == 8 ? word : word & SplatBits(0x01010101U * ((1U << width) - 1) << to);
}

// The `index`th field of kWidth bits in a whole word.
template <size_t kWidth>
WEFT_INLINE Words FieldOf(Words word, size_t index) {
  if (index > 0) word = hn::ShiftRightSame(word, static_cast<int>(index * kWidth));
  return (index + 1) * kWidth == 32 ? word : word & SplatBits((1U << kWidth) - 1);
}

// One vector's columns of one packed block.
class Fields {
 public:
  WEFT_INLINE Fields(const std::byte* block, size_t vector) : block_(block), vector_(vector) {}

  WEFT_INLINE Words Word(size_t offset) const { return hn::LoadU(kU32, At<uint32_t>(offset)); }
  WEFT_INLINE Floats Half(size_t offset) const { return Load(At<Float16>(offset)); }
  WEFT_INLINE Words HalfBits(size_t offset) const { return LoadHalfWords(At<uint16_t>(offset)); }
  WEFT_INLINE Words LoneByte(size_t offset) const {
    constexpr hn::Rebind<uint8_t, decltype(kU32)> kNarrow;
    return hn::PromoteTo(kU32, hn::LoadU(kNarrow, At<uint8_t>(offset)));
  }

  // The `index`th field of kWidth bits in each byte of a word, moved to bit `to` of that byte.
  template <size_t kWidth>
  WEFT_INLINE Words Bits(size_t offset, size_t index, size_t to = 0) const {
    return MoveBits(Word(offset), kWidth, index * kWidth, to);
  }

 private:
  template <class T>
  WEFT_INLINE const T* At(size_t offset) const {
    return reinterpret_cast<const T*>(block_ + offset * kPanelColumns) + vector_ * kLanes;
  }

  const std::byte* block_;
  size_t vector_;
};

// A group's codes of kWidth bits, in kWidth words. Most steps are whole fields at the low end of a
// word's bytes, and so cost one mask; the others are pieced together from the bits left above.
template <size_t kWidth>
struct DenseCodes {
  static constexpr size_t kBytes = 4 * kWidth;

  // Calls body(word, bits, position in the word's bytes, position in the step's).
  WEFT_INLINE static void ForEachPiece(size_t step, const auto& body) {
    constexpr size_t kWholeSteps = 8 / kWidth * kWidth;
    constexpr size_t kSpareBits = 8 - kWholeSteps;
    if (step < kWholeSteps) return body(step % kWidth, kWidth, step / kWidth * kWidth, 0);
    const size_t begin = (step - kWholeSteps) * kWidth;
    WEFT_UNROLL
    for (size_t word = 0; word < kWidth; ++word) {
      const size_t first = word * kSpareBits > begin ? word * kSpareBits : begin;
      const size_t end = Least((word + 1) * kSpareBits, begin + kWidth);
      if (first < end)
        body(word, end - first, kWholeSteps + first - word * kSpareBits, first - begin);
    }
  }

  WEFT_INLINE static Words Read(Fields group, size_t step) {
    Words codes = hn::Zero(kU32);
    ForEachPiece(step,
                 [&](size_t word, size_t bits, size_t stored, size_t used) WEFT_INLINE_LAMBDA {
                   codes |= MoveBits(group.Word(4 * word), bits, stored, used);
                 });
    return codes;
  }
};

// A block of kValues takes kBytes. Where a file has scales last, packing moves those kMovedBytes to
// the front, since the CPU only prefetches what is read in order. In the block so packed, the bytes
// [kNarrowAt, kNarrowAt + kNarrowBytes) are 16-bit fields, or one lone byte; all others are words.
template <size_t kBlockValues, size_t kBlockBytes, size_t kBlockNarrowBytes, size_t kLastBytes = 0>
struct BlockLayout {
  static constexpr size_t kValues = kBlockValues;
  static constexpr size_t kBytes = kBlockBytes;
  static constexpr size_t kMovedBytes = kLastBytes;
  static constexpr size_t kNarrowAt = kMovedBytes > 0 ? kMovedBytes - kBlockNarrowBytes : 0;
  static constexpr size_t kNarrowBytes = kBlockNarrowBytes;
  static constexpr size_t kPackedBytes = kBytes * kPanelColumns;

  WEFT_INLINE static size_t PanelBytes(size_t depth) { return depth / kValues * kPackedBytes; }
};

template <class T>
struct FloatFormat : BlockLayout<1, sizeof(T), sizeof(T) == 2 ? 2 : 0> {
  using Element = T;
  static constexpr size_t kMostRowsOnPacked = 16;
};

template <class Format>
concept IsFloat = Format::kValues == 1;

// A weight of a quantized format is Scale x (code - 2^(kBits - 1)) or, with kHasOffset, Scale x
// code + Offset. The groups of a block share that scale. If there are several, each has kParts
// parts, with an integer Multiplier of the scale and an offset of their own.
template <int kCodeBits, bool kWithOffset, size_t kBlockGroups = 1, size_t kPartsPerGroup = 1>
struct Coding {
  using Kind = Coding;
  static constexpr int kBits = kCodeBits;
  static constexpr bool kHasOffset = kWithOffset;
  static constexpr size_t kGroups = kBlockGroups;
  static constexpr size_t kParts = kPartsPerGroup;
  static constexpr size_t kBlockParts = kGroups * kParts;
  // How many groups share a scale of the activations. One for a whole block saves a twentieth of
  // the time, but an outlier then costs more than the precision of 6-bit weights can bear.
  static constexpr size_t kGroupsPerScale = kBits == 6 ? 1 : kGroups;
  // Whether the dot step subtracts the zero point. Wide codes need that to keep their sums small.
  static constexpr bool kCentred = !kHasOffset || kBits > 4;
  // More rows gain from unpacking the weights first.
  static constexpr size_t kMostRowsOnPacked = kGroups > 1 && kBits != 4 ? 11 : 16;
  // How many of a panel's vectors go through a group's steps side by side.
  static constexpr size_t kVectorsAtOnce = kPanelVectors;
};

// A block's codes, of kWidth bits each, lie together from byte kAt on.
template <size_t kAt, size_t kWidth>
struct StoredCodes {
  using Dense = DenseCodes<kWidth>;

  WEFT_INLINE static constexpr size_t CodesAt(size_t group) { return kAt + group * Dense::kBytes; }
  // From what is stored to the code itself.
  WEFT_INLINE static Words Expand(Words stored) { return stored; }
};

}  // namespace weft::WEFT_TIER
