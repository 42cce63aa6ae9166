// NUQ's packed layout and its unpack step.
//
// A packed block is the columns' bf16 scales, then sheets of 16 bytes per column: the centres, and
// the indices of each group of 32 inputs, j and j + 16 in byte j. So a byte shuffle looks up one
// column per 128 bits, and transposing 4 x 4 words gives the codes that the tile reads.
#pragma once

#include "src/microkernels/centres.h"
#include "src/microkernels/gemm/pack.h"

namespace weft::WEFT_TIER {

constexpr size_t kSheetBytes = kTableBytes * kPanelColumns;
constexpr size_t kSheetVectors = kSheetBytes / kVectorBytes;

struct NuqFormat : Coding<8, false> {
  static constexpr size_t kMostRowsOnPacked = 4;
  static constexpr size_t kValues = WEFT_NUQ_GROUP_VALUES;
  static constexpr size_t kScalesBytes = sizeof(BFloat16) * kPanelColumns;
  static constexpr size_t kHeadBytes = kScalesBytes + kSheetBytes;
  static constexpr size_t kPackedBytes = kHeadBytes + kValues / kGroupValues * kSheetBytes;

  WEFT_INLINE static size_t PanelBytes(size_t depth) {
    return (depth + kValues - 1) / kValues * kHeadBytes + GroupsIn(depth) * kSheetBytes;
  }

  // Where a column lies in a sheet. Of four vectors, the ith holds every fourth column from i on.
  WEFT_INLINE static size_t Slot(size_t column) {
    return (column - column % kLanes) * kTableBytes + column % 4 * kVectorBytes +
           column % kLanes / 4 * kTableBytes;
  }

  WEFT_INLINE static Floats Scales(const std::byte* block, size_t vector) {
    return Load(reinterpret_cast<const BFloat16*>(block) + vector * kLanes);
  }
  WEFT_INLINE static Bytes Tables(const std::byte* block, size_t index) {
    return LoadBytes(block + kScalesBytes + index * kVectorBytes);
  }

  // The entries of `tables` for one dot step. Four steps share their work, once inlined.
  WEFT_INLINE static Words LookUp(const Bytes (&tables)[kSheetVectors], const std::byte* indices,
                                  size_t vector, size_t step) {
    const auto column = [&](size_t i) WEFT_INLINE_LAMBDA {
      const Bytes both = LoadBytes(indices + (4 * vector + i) * kVectorBytes);
      const Bytes nibbles = step < 4 ? both & SplatByte(15) : hn::ShiftRight<4>(both);
      return hn::BitCast(kU32, hn::TableLookupBytes(tables[4 * vector + i], nibbles));
    };
    constexpr hn::ScalableTag<uint64_t> kU64;
    const auto pairs = [&](size_t i) WEFT_INLINE_LAMBDA {
      return step % 4 < 2 ? hn::ZipLower(kU64, column(i), column(i + 1))
                          : hn::ZipUpper(kU64, column(i), column(i + 1));
    };
    return hn::BitCast(kU32, step % 2 == 0 ? hn::InterleaveLower(kU64, pairs(0), pairs(2))
                                           : hn::InterleaveUpper(kU64, pairs(0), pairs(2)));
  }
};

// ---- For int8 activations ----

// 64 x the magnitudes of the SFP8 codes from 64 on, to the nearest integer. Smaller ones give 0.
struct Int8Magnitudes {
  constexpr Int8Magnitudes() {
    for (size_t i = 0; i < sizeof(values); ++i) values[i] = (((8 + i % 8) << i / 8) + 8) / 16;
  }
  uint8_t values[64] = {};
};
constexpr Int8Magnitudes kInt8Magnitudes;

// 64 x each centre, as a code around the zero point of 128.
WEFT_INLINE Words RoundCentres(Bytes sfp8) {
  constexpr hn::ScalableTag<int8_t> kSigned;
  const auto code = hn::BitCast(kSigned, sfp8 & SplatByte(0x7f));
  auto magnitude = hn::Zero(kSigned);
  WEFT_UNROLL
  for (size_t first = 0; first < sizeof(kInt8Magnitudes); first += kTableBytes) {
    const Bytes table = hn::LoadDup128(kU8, kInt8Magnitudes.values + first);
    const Bytes found = hn::TableLookupBytes(table, sfp8 & SplatByte(15));
    magnitude =
        hn::IfThenElse(code > hn::Set(kSigned, 63 + first), hn::BitCast(kSigned, found), magnitude);
  }
  const auto value =
      hn::IfNegativeThenElse(hn::BitCast(kSigned, sfp8), hn::Neg(magnitude), magnitude);
  return hn::BitCast(kU32, value) ^ SplatBits(0x80808080);
}

template <>
struct PackedBlock<NuqFormat> : NuqFormat::Kind {};

struct NuqGroup : NuqFormat::Kind {
  static constexpr size_t kVectorsAtOnce = 1;  // The transposed codes of more would spill.

  WEFT_INLINE Words Codes(size_t vector, size_t /*group*/, size_t step) const {
    return NuqFormat::LookUp(tables, indices, vector, step);
  }
  WEFT_INLINE Floats Scale(size_t vector) const { return scales[vector]; }
  WEFT_INLINE static MultiplierTable<Kind> Multipliers() { return {}; }

  const Bytes (&tables)[kSheetVectors];
  const Floats (&scales)[kPanelVectors];
  const std::byte* indices;
};

// The tile takes each group as a block, so that the last block of a row may be short.
WEFT_INLINE void ForEachBlock(const PackedBlock<NuqFormat>* blocks, size_t depth,
                              const auto& body) {
  constexpr size_t kGroups = GroupsIn(NuqFormat::kValues);
  const auto* block = reinterpret_cast<const std::byte*>(blocks);
  for (size_t first = 0; first < GroupsIn(depth);
       first += kGroups, block += NuqFormat::kPackedBytes) {
    Floats scales[kPanelVectors];
    WEFT_UNROLL
    for (size_t v = 0; v < kPanelVectors; ++v) {
      scales[v] = NuqFormat::Scales(block, v) * Splat(1.0F / 64);
    }
    Bytes tables[kSheetVectors];
    WEFT_UNROLL
    for (size_t i = 0; i < kSheetVectors; ++i) {
      tables[i] = hn::BitCast(kU8, RoundCentres(NuqFormat::Tables(block, i)));
    }
    for (size_t i = 0; i < Least(kGroups, GroupsIn(depth) - first); ++i) {
      body(first + i,
           NuqGroup{{}, tables, scales, block + NuqFormat::kHeadBytes + i * kSheetBytes});
    }
  }
}

// ---- Packing and exact decoding ----

// From inputs 2j and 2j + 1 in byte j to inputs j and j + 16.
WEFT_INLINE void PackIndices(const std::byte* indices, std::byte* packed) {
  constexpr hn::Full128<uint8_t> kColumn;
  const auto both = hn::LoadU(kColumn, reinterpret_cast<const uint8_t*>(indices));
  const auto even = both & hn::Set(kColumn, 15);
  const auto odd = hn::ShiftRight<4>(both);
  hn::StoreU(hn::InterleaveLower(kColumn, even, odd) |
                 hn::ShiftLeft<4>(hn::InterleaveUpper(kColumn, even, odd)),
             kColumn, reinterpret_cast<uint8_t*>(packed));
}

template <>
inline void PackPanel<NuqFormat>(const std::byte* rows, size_t count, size_t depth,
                                 std::byte* panel) {
  if (count < kPanelColumns) std::memset(panel, 0, NuqFormat::PanelBytes(depth));
  for (size_t k = 0; k < depth; k += NuqFormat::kValues) {
    const size_t groups = GroupsIn(Least(NuqFormat::kValues, depth - k));
    std::byte* packed = panel + NuqFormat::PanelBytes(k);
    for (size_t column = 0; column < count; ++column) {
      const std::byte* block =
          rows + (column * NuqFormat::PanelBytes(depth) + NuqFormat::PanelBytes(k)) / kPanelColumns;
      std::memcpy(packed + column * sizeof(BFloat16), block, sizeof(BFloat16));
      const std::byte* from = block + sizeof(BFloat16);
      std::byte* to = packed + NuqFormat::kScalesBytes + NuqFormat::Slot(column);
      std::memcpy(to, from, kTableBytes);
      for (size_t sheet = 1; sheet <= groups; ++sheet) {
        PackIndices(from + sheet * kTableBytes, to + sheet * kSheetBytes);
      }
    }
  }
}

// Writes whole groups.
inline void DecodeNuqBlock(const std::byte* panel, size_t depth, float* values) {
  Bytes tables[kSheetVectors];
  for (size_t i = 0; i < kSheetVectors; ++i) tables[i] = NuqFormat::Tables(panel, i);
  for (size_t group = 0; group < GroupsIn(depth); ++group) {
    const std::byte* indices = panel + NuqFormat::kHeadBytes + group * kSheetBytes;
    for (size_t vector = 0; vector < kPanelVectors; ++vector) {
      const Floats scale = NuqFormat::Scales(panel, vector);
      float* out = values + group * kGroupValues * kPanelColumns + vector * kLanes;
      WEFT_UNROLL
      for (size_t step = 0; step < kGroupSteps; ++step) {
        const Centres centres =
            DecodeSfp8(hn::BitCast(kU8, NuqFormat::LookUp(tables, indices, vector, step)));
        Words low = hn::BitCast(kU32, centres.low);
        Words high = hn::BitCast(kU32, centres.high);
        for (size_t i = 0; i < kStepValues; ++i, out += kPanelColumns) {
          const Words bits = hn::ShiftLeft<24>(high) | hn::ShiftLeft<16>(low & SplatBits(0xff));
          Store(hn::BitCast(kF32, bits) * scale, out);
          low = hn::ShiftRight<8>(low);
          high = hn::ShiftRight<8>(high);
        }
      }
    }
  }
}

template <>
inline void DecodePanel<NuqFormat>(const std::byte* panel, size_t depth, float* values) {
  for (size_t k = 0; k < depth; k += NuqFormat::kValues) {
    DecodeNuqBlock(panel + NuqFormat::PanelBytes(k), Least(NuqFormat::kValues, depth - k),
                   values + k * kPanelColumns);
  }
}

}  // namespace weft::WEFT_TIER
