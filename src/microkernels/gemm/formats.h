// The packed layout, and each format's unpack step.
//
// A panel is a file's row of blocks with every field widened to kPanelColumns columns: a 16- or
// 32-bit field at byte `offset` of a block lies at offset x kPanelColumns, column after column. So
// packed weights are as large as the file's, and in every format a vector of words holds codes for
// kLanes columns x 4 consecutive inputs.
#pragma once

#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {

constexpr size_t kPanelVectors = kPanelColumns / kLanes;
constexpr size_t kGroupValues = 32;  // Inputs that share an activation scale.
constexpr size_t kStepValues = 4;    // Inputs per lane in one dot step.
constexpr size_t kGroupSteps = kGroupValues / kStepValues;

WEFT_INLINE constexpr size_t GroupsIn(size_t depth) {
  return (depth + kGroupValues - 1) / kGroupValues;
}

// One vector's columns of one packed block.
class Fields {
 public:
  WEFT_INLINE Fields(const std::byte* block, size_t vector) : block_(block), vector_(vector) {}

  WEFT_INLINE Words Word(size_t offset) const { return hn::LoadU(kU32, At<uint32_t>(offset)); }
  WEFT_INLINE Floats Half(size_t offset) const { return Load(At<Float16>(offset)); }

  // The `index`th field of kWidth bits in each byte of a word, moved to bit `to` of that byte.
  template <size_t kWidth>
  WEFT_INLINE Words Bits(size_t offset, size_t index, int to = 0) const {
    const int shift = static_cast<int>(index * kWidth) - to;
    Words word = Word(offset);
    if (shift > 0) word = hn::ShiftRightSame(word, shift);
    if (shift < 0) word = hn::ShiftLeftSame(word, -shift);
    return word & SplatBits(0x01010101U * ((1U << kWidth) - 1) << to);
  }

  // One signed byte of a word.
  WEFT_INLINE static Floats Byte(Words word, size_t index) {
    const Ints top = hn::ShiftLeftSame(hn::BitCast(kI32, word), static_cast<int>(24 - 8 * index));
    return hn::ConvertTo(kF32, hn::ShiftRight<24>(top));
  }

 private:
  template <class T>
  WEFT_INLINE const T* At(size_t offset) const {
    return reinterpret_cast<const T*>(block_ + offset * kPanelColumns) + vector_ * kLanes;
  }

  const std::byte* block_;
  size_t vector_;
};

// A block of kValues takes kBytes. Its 16-bit fields are the bytes [kHalvesAt, kHalvesAt +
// kHalfBytes); all others are words, which Repack may rearrange.
template <size_t kBlockValues, size_t kBlockBytes, size_t kBlockHalfBytes, size_t kFirstHalf = 0>
struct BlockLayout {
  static constexpr size_t kValues = kBlockValues;
  static constexpr size_t kBytes = kBlockBytes;
  static constexpr size_t kHalvesAt = kFirstHalf;
  static constexpr size_t kHalfBytes = kBlockHalfBytes;
  static constexpr size_t kPackedBytes = kBytes * kPanelColumns;

  WEFT_INLINE static size_t PanelBytes(size_t depth) { return depth / kValues * kPackedBytes; }
  WEFT_INLINE static uint32_t Repack(size_t /*offset*/, uint32_t word) { return word; }
};

template <class T>
struct FloatFormat : BlockLayout<1, sizeof(T), sizeof(T) == 2 ? 2 : 0> {
  using Element = T;
};

// A weight of a quantized format is Scale x (code - 2^(kBits - 1)) or, with kHasOffset, Scale x
// code + Offset. Each group of 32 inputs has kScales scales.
template <int kCodeBits, bool kWithOffset, size_t kScalesPerGroup = 1>
struct Coding {
  static constexpr int kBits = kCodeBits;
  static constexpr bool kHasOffset = kWithOffset;
  static constexpr size_t kScales = kScalesPerGroup;
  // How many of a panel's vectors go through a group's steps side by side.
  static constexpr size_t kVectorsAtOnce = kPanelVectors;
};

// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps an offset, perhaps 32 high bits, then 16 bytes of
// nibbles for inputs j and j + 16.
template <int kCodeBits, bool kWithOffset, size_t kHighAt = kWithOffset ? 4 : 2,
          size_t kNibblesAt = kHighAt + (kCodeBits == 5 ? 4 : 0)>
struct NibbleFormat : BlockLayout<32, kNibblesAt + 16, kHighAt>, Coding<kCodeBits, kWithOffset> {
  // Moves the high bit of input 4 x step + byte to bit `step` of that byte.
  WEFT_INLINE static uint32_t Repack(size_t offset, uint32_t word) {
    if (offset >= kNibblesAt) return word;
    uint32_t repacked = 0;
    for (int byte = 0; byte < 4; ++byte) {
      uint32_t bits = word >> byte & 0x11111111;
      bits = (bits | bits >> 3) & 0x03030303;
      bits = (bits | bits >> 6) & 0x000f000f;
      repacked |= ((bits | bits >> 12) & 0xff) << 8 * byte;
    }
    return repacked;
  }

  WEFT_INLINE static Words Codes(Fields fields, size_t /*group*/, size_t step) {
    const Words low = fields.Bits<4>(kNibblesAt + step % 4 * 4, step / 4);
    return kCodeBits == 5 ? low | fields.Bits<1>(kHighAt, step, 4) : low;
  }
  WEFT_INLINE static Floats Scale(Fields fields, size_t /*index*/) { return fields.Half(0); }
  WEFT_INLINE static Floats Offset(Fields fields, size_t /*group*/) { return fields.Half(2); }
};

struct Q8Format : BlockLayout<32, 34, 2>, Coding<8, false> {
  WEFT_INLINE static Words Codes(Fields fields, size_t /*group*/, size_t step) {
    return fields.Word(2 + 4 * step) ^ SplatBits(0x80808080);
  }
  WEFT_INLINE static Floats Scale(Fields fields, size_t /*index*/) { return fields.Half(0); }
};

struct Q4KFormat : BlockLayout<256, 144, 4>, Coding<4, true> {
  WEFT_INLINE static Words Codes(Fields fields, size_t group, size_t step) {
    return fields.Bits<4>(16 + group / 2 * 32 + 4 * step, group % 2);
  }
  WEFT_INLINE static Floats Scale(Fields fields, size_t group) {
    return fields.Half(0) * SixBits(fields, 0, group);
  }
  WEFT_INLINE static Floats Offset(Fields fields, size_t group) {
    return hn::Neg(fields.Half(2)) * SixBits(fields, 1, group);
  }

 private:
  // Kind 0 is the scales' multipliers, and 1 the offsets'.
  WEFT_INLINE static Floats SixBits(Fields fields, size_t kind, size_t group) {
    const size_t own = 4 + 4 * kind;
    return Fields::Byte(
        group < 4 ? fields.Bits<6>(own, 0) : fields.Bits<4>(12, kind) | fields.Bits<2>(own, 3, 4),
        group % 4);
  }
};

struct Q6KFormat : BlockLayout<256, 210, 2, 208>, Coding<6, false, 2> {
  WEFT_INLINE static Words Codes(Fields fields, size_t group, size_t step) {
    return fields.Bits<4>(group / 4 * 64 + group % 2 * 32 + 4 * step, group % 4 / 2) |
           fields.Bits<2>(128 + group / 4 * 32 + 4 * step, group % 4, 4);
  }
  WEFT_INLINE static Floats Scale(Fields fields, size_t index) {
    return fields.Half(208) * Fields::Byte(fields.Word(192 + index / 4 * 4), index % 4);
  }
};

}  // namespace weft::WEFT_TIER
