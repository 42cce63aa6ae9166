// The quantized formats, over the fields of their packed blocks. Each says where the codes of
// one dot step lie, which only packing asks, and how to get its factors.
#pragma once

#include <array>
#include <cstdint>

#include "src/microkernels/gemm/fields.h"
#include "src/quantization/levels.h"
#include "weft.h"

namespace weft::WEFT_TIER {

WEFT_INLINE Ints Signed(Words words) { return hn::BitCast(kI32, words); }

// From the 16 bytes at `offset`, which hold inputs j and j + 16.
WEFT_INLINE Words Nibbles(Fields fields, size_t offset, size_t step) {
  return fields.Bits<4>(offset + step % 4 * 4, step / 4);
}

// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps an offset, perhaps 32 high bits, then the nibbles.
template <int kWidth, bool kWithOffset, size_t kHead = kWithOffset ? 4 : 2>
struct NibbleFormat : BlockLayout<32, kHead + 4 * kWidth, kHead>,
                      Coding<kWidth, kWithOffset>,
                      StoredCodes<kHead, kWidth> {
  WEFT_INLINE static Words FileCodes(Fields fields, size_t /*group*/, size_t step) {
    if (kWidth == 4) return Nibbles(fields, kHead, step);
    const Words bit_per_byte = FieldOf<4>(fields.Word(kHead), step) * SplatBits(0x00204081);
    return Nibbles(fields, kHead + 4, step) | MoveBits(bit_per_byte, 1, 0, 4);
  }
  WEFT_INLINE static Floats Scale(Fields fields) { return fields.Half(0); }
  WEFT_INLINE static Floats Offset(Fields fields, size_t /*part*/) { return fields.Half(2); }
};

struct Q8Format : BlockLayout<32, 34, 2>, Coding<8, false>, StoredCodes<2, 8> {
  WEFT_INLINE static Words FileCodes(Fields fields, size_t /*group*/, size_t step) {
    return fields.Word(2 + 4 * step) ^ SplatBits(0x80808080);
  }
  WEFT_INLINE static Floats Scale(Fields fields) { return fields.Half(0); }
};

// ---- K-quants: small integers multiply the one scale of 256 inputs ----

// Two factors, 16 pairs of 4-bit multipliers, then the codes.
struct Q2KFormat : BlockLayout<256, 84, 4, 4>, Coding<2, true, 8, 2>, StoredCodes<20, 2> {
  WEFT_INLINE static Words FileCodes(Fields fields, size_t group, size_t step) {
    return fields.Bits<2>(20 + group / 4 * 32 + 4 * step, group % 4);
  }
  WEFT_INLINE static Floats Scale(Fields fields) { return fields.Half(0); }
  WEFT_INLINE static Ints Multiplier(Fields fields, size_t part) {
    return Signed(Nibble(fields, 2 * part));
  }
  WEFT_INLINE static Floats Offset(Fields fields, size_t part) {
    return hn::Neg(fields.Half(2)) * ToFloats(Nibble(fields, 2 * part + 1));
  }

 private:
  WEFT_INLINE static Words Nibble(Fields fields, size_t index) {
    return FieldOf<4>(fields.Word(4 + index / 8 * 4), index % 8);
  }
};

// 16 multipliers of 6 bits, their factor, 256 high bits, then the low pairs of bits.
struct Q3KFormat : BlockLayout<256, 110, 2, 14>, Coding<3, false, 8, 2>, StoredCodes<14, 3> {
  WEFT_INLINE static Words FileCodes(Fields fields, size_t group, size_t step) {
    return fields.Bits<2>(46 + group / 4 * 32 + 4 * step, group % 4) |
           fields.Bits<1>(14 + 4 * step, group, 2);
  }
  WEFT_INLINE static Floats Scale(Fields fields) { return fields.Half(12); }
  WEFT_INLINE static Ints Multiplier(Fields fields, size_t part) {
    const Words four = fields.Bits<4>(part % 8 / 4 * 4, part / 8) | fields.Bits<2>(8, part / 4, 4);
    return Signed(FieldOf<8>(four, part % 4) - SplatBits(32));
  }
};

// Q4_K and Q5_K: two factors, their 6-bit multipliers, perhaps 256 high bits, then the nibbles.
template <int kWidth>
struct KNibbleFormat : BlockLayout<256, 16 + 32 * kWidth, 4>,
                       Coding<kWidth, true, 8>,
                       StoredCodes<16, kWidth> {
  WEFT_INLINE static Words FileCodes(Fields fields, size_t group, size_t step) {
    const Words low =
        fields.Bits<4>((kWidth == 5 ? 48 : 16) + group / 2 * 32 + 4 * step, group % 2);
    return kWidth == 5 ? low | fields.Bits<1>(16 + 4 * step, group, 4) : low;
  }
  WEFT_INLINE static Floats Scale(Fields fields) { return fields.Half(0); }
  WEFT_INLINE static Ints Multiplier(Fields fields, size_t part) {
    return Signed(SixBits(fields, 0, part));
  }
  WEFT_INLINE static Floats Offset(Fields fields, size_t part) {
    return hn::Neg(fields.Half(2)) * ToFloats(SixBits(fields, 1, part));
  }

 private:
  // Kind 0 is the scales' multipliers, and 1 the offsets'.
  WEFT_INLINE static Words SixBits(Fields fields, size_t kind, size_t part) {
    const size_t own = 4 + 4 * kind;
    const Words four =
        part < 4 ? fields.Bits<6>(own, 0) : fields.Bits<4>(12, kind) | fields.Bits<2>(own, 3, 4);
    return FieldOf<8>(four, part % 4);
  }
};

// 16 signed multipliers, their factor, the low nibbles, then the high pairs of bits.
struct Q6KFormat : BlockLayout<256, 210, 2, 18>, Coding<6, false, 8, 2>, StoredCodes<18, 6> {
  WEFT_INLINE static Words FileCodes(Fields fields, size_t group, size_t step) {
    return fields.Bits<4>(18 + group / 4 * 64 + group % 2 * 32 + 4 * step, group % 4 / 2) |
           fields.Bits<2>(146 + group / 4 * 32 + 4 * step, group % 4, 4);
  }
  WEFT_INLINE static Floats Scale(Fields fields) { return fields.Half(16); }
  WEFT_INLINE static Ints Multiplier(Fields fields, size_t part) {
    const Ints four = Signed(fields.Word(part / 4 * 4));
    const Ints on_top = hn::ShiftLeftSame(four, static_cast<int>(24 - part % 4 * 8));
    return hn::ShiftRight<24>(on_top);
  }
};

// ---- Nibbles that index one table of 16 values ----

struct CodeTable {
  constexpr CodeTable(int code_bits, const std::array<int8_t, 16>& values) : bits(code_bits) {
    for (size_t i = 0; i < 16; ++i) codes[i] = values[i] + (1 << (bits - 1));
  }

  alignas(16) uint8_t codes[16] = {};
  int bits;
};

inline constexpr CodeTable kIq4Table(8, kIq4Levels);
inline constexpr CodeTable kDoubledFp4Table(5, kDoubledFp4Levels);

template <const CodeTable& kTable, size_t kAt, size_t kBlockGroups = 1>
struct TableCodes : Coding<kTable.bits, false, kBlockGroups>, StoredCodes<kAt, 4> {
  WEFT_INLINE static Words FileCodes(Fields fields, size_t group, size_t step) {
    return Nibbles(fields, kAt + 16 * group, step);
  }
  WEFT_INLINE static Words Expand(Words indices) {
    return hn::TableLookupBytes(hn::BitCast(kU32, hn::LoadDup128(kU8, kTable.codes)), indices);
  }
};

struct Iq4NlFormat : BlockLayout<32, 18, 2>, TableCodes<kIq4Table, 2> {
  WEFT_INLINE static Floats Scale(Fields fields) { return fields.Half(0); }
};

struct Iq4XsFormat : BlockLayout<256, 136, 4>, TableCodes<kIq4Table, 8, 8> {
  WEFT_INLINE static Floats Scale(Fields fields) { return fields.Half(0); }
  WEFT_INLINE static Ints Multiplier(Fields fields, size_t part) {
    const Words multiplier =
        FieldOf<4>(fields.Word(4), part) | hn::ShiftLeft<4>(FieldOf<2>(fields.HalfBits(2), part));
    return Signed(multiplier - SplatBits(32));
  }
};

struct Mxfp4Format : BlockLayout<32, 17, 1>, TableCodes<kDoubledFp4Table, 1> {
  WEFT_INLINE static Floats Scale(Fields fields) {
    return hn::BitCast(kF32, hn::ShiftLeft<23>(fields.LoneByte(0))) * Splat(0.5F);
  }
};

// ---- Every format but NUQ, whose layout is of another kind ----

template <weft_datatype kDatatype, class Format>
struct Listed {};

template <class... Entries>
struct FormatList {};

// clang-format off
using Formats = FormatList<
    Listed<weft_datatype_fp32, FloatFormat<float>>,
    Listed<weft_datatype_fp16, FloatFormat<Float16>>,
    Listed<weft_datatype_bf16, FloatFormat<BFloat16>>,
    Listed<weft_datatype_q4_0, NibbleFormat<4, false>>,
    Listed<weft_datatype_q4_1, NibbleFormat<4, true>>,
    Listed<weft_datatype_q5_0, NibbleFormat<5, false>>,
    Listed<weft_datatype_q5_1, NibbleFormat<5, true>>,
    Listed<weft_datatype_q8_0, Q8Format>,
    Listed<weft_datatype_q2_k, Q2KFormat>,
    Listed<weft_datatype_q3_k, Q3KFormat>,
    Listed<weft_datatype_q4_k, KNibbleFormat<4>>,
    Listed<weft_datatype_q5_k, KNibbleFormat<5>>,
    Listed<weft_datatype_q6_k, Q6KFormat>,
    Listed<weft_datatype_iq4_nl, Iq4NlFormat>,
    Listed<weft_datatype_iq4_xs, Iq4XsFormat>,
    Listed<weft_datatype_mxfp4, Mxfp4Format>>;
// clang-format on

}  // namespace weft::WEFT_TIER
