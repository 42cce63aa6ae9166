// Quantized weights as the tile reads them: a group of 32 inputs of one panel at a time, either
// straight from packed blocks or unpacked once for many rows. A group has Codes for each vector and
// step, and a Scale and perhaps an Offset for each vector and part.
#pragma once

#include "src/microkernels/gemm/activations.h"

namespace weft::WEFT_TIER {

// The scales and offsets of kCount parts.
template <class Kind, size_t kCount>
struct Factors {
  WEFT_INLINE void CopyFrom(const auto& source) {
    WEFT_UNROLL
    for (size_t v = 0; v < kPanelVectors; ++v) {
      WEFT_UNROLL
      for (size_t part = 0; part < kCount; ++part) {
        values[part][0][v] = source.Scale(v, part);
        if constexpr (Kind::kHasOffset) values[part][1][v] = source.Offset(v, part);
      }
    }
  }
  WEFT_INLINE Floats Scale(size_t vector, size_t part) const { return values[part][0][vector]; }
  WEFT_INLINE Floats Offset(size_t vector, size_t part) const { return values[part][1][vector]; }

  Floats values[kCount][Kind::kHasOffset ? 2 : 1][kPanelVectors];
};

template <class Format>
struct PackedBlock : Format::Kind {
  WEFT_INLINE Words Codes(size_t vector, size_t group, size_t step) const {
    const Fields codes(bytes + Format::CodesAt(group) * kPanelColumns, vector);
    return Format::Expand(Format::Dense::Read(codes, step));
  }
  WEFT_INLINE Floats Scale(size_t vector, size_t part) const {
    return Format::Scale({bytes, vector}, part);
  }
  // Gives back the zero point, where the dot step subtracts it.
  WEFT_INLINE Floats Offset(size_t vector, size_t part) const {
    const Floats offset = Format::Offset({bytes, vector}, part);
    const Floats zero_point = Splat(1 << (Format::kBits - 1));
    return Format::kCentred ? hn::MulAdd(Scale(vector, part), zero_point, offset) : offset;
  }

  std::byte bytes[Format::kPackedBytes];
};

template <class Format, class BlockFactors>
struct PackedGroup : Format::Kind {
  WEFT_INLINE Words Codes(size_t vector, size_t step) const {
    return block.Codes(vector, index, step);
  }
  WEFT_INLINE Floats Scale(size_t vector, size_t part) const {
    return factors.Scale(vector, index * Format::kParts + part);
  }
  WEFT_INLINE Floats Offset(size_t vector, size_t part) const {
    return factors.Offset(vector, index * Format::kParts + part);
  }

  const PackedBlock<Format>& block;
  const BlockFactors& factors;
  size_t index;
};

// Calls body(index, group) for the groups of `depth` inputs.
template <class Format>
WEFT_INLINE void ForEachGroup(const PackedBlock<Format>* block, size_t depth, const auto& body) {
  constexpr size_t kGroups = Format::kValues / kGroupValues;
  for (size_t first = 0; first < GroupsIn(depth); first += kGroups, ++block) {
    if constexpr (kGroups == 1) {
      body(first, PackedGroup<Format, PackedBlock<Format>>{{}, *block, *block, 0});
    } else {
      // Decoded ahead, since each lies in other bits and the loop below is too long to unroll.
      Factors<Format, kGroups * Format::kParts> factors;
      factors.CopyFrom(*block);
#pragma GCC unroll 1
      for (size_t i = 0; i < kGroups; ++i) {
        body(first + i, PackedGroup<Format, decltype(factors)>{{}, *block, factors, i});
      }
    }
  }
}

// Formats of one kind share this type, and so its tile.
template <class Kind>
struct UnpackedGroup : Kind, Factors<Kind, Kind::kParts> {
  WEFT_INLINE void Unpack(const auto& group) {
    WEFT_UNROLL
    for (size_t v = 0; v < kPanelVectors; ++v) {
      WEFT_UNROLL
      for (size_t step = 0; step < kGroupSteps; ++step) codes[step][v] = group.Codes(v, step);
    }
    this->CopyFrom(group);
  }

  WEFT_INLINE Words Codes(size_t vector, size_t step) const { return codes[step][vector]; }

  Words codes[kGroupSteps][kPanelVectors];
};

template <class Kind>
WEFT_INLINE void ForEachGroup(const UnpackedGroup<Kind>* groups, size_t depth, const auto& body) {
  for (size_t i = 0; i < GroupsIn(depth); ++i) body(i, groups[i]);
}

}  // namespace weft::WEFT_TIER
