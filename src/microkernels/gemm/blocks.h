// Quantized weights as the tile reads them: a block of one panel at a time, either as it is packed
// or unpacked once for many rows. A block has Codes for each vector, group and step, a Scale for
// each vector and, where its kind says so, Multipliers and Offsets for each vector and part.
#pragma once

#include "src/microkernels/gemm/fields.h"

namespace weft::WEFT_TIER {

// A value for each vector and each of kParts parts or steps.
template <class T, size_t kParts>
struct PartTable {
  WEFT_INLINE void Fill(const auto& value) {
    WEFT_UNROLL
    for (size_t v = 0; v < kPanelVectors; ++v) {
      WEFT_UNROLL
      for (size_t part = 0; part < kParts; ++part) values[part][v] = value(v, part);
    }
  }
  WEFT_INLINE T operator()(size_t vector, size_t part) const { return values[part][vector]; }

  T values[kParts][kPanelVectors];
};
template <class T>
struct PartTable<T, 0> {};

template <class Kind>
using MultiplierTable = PartTable<Ints, Kind::kGroups == 1 ? 0 : Kind::kBlockParts>;

template <class Format>
struct PackedBlock : Format::Kind {
  WEFT_INLINE Words Codes(size_t vector, size_t group, size_t step) const {
    const Fields codes(bytes + Format::CodesAt(group) * kPanelColumns, vector);
    return Format::Expand(Format::Dense::Read(codes, step));
  }
  WEFT_INLINE Floats Scale(size_t vector) const { return Format::Scale({bytes, vector}); }
  // All at once, since each lies in other bits and the loop over groups is too long to unroll.
  WEFT_INLINE MultiplierTable<typename Format::Kind> Multipliers() const {
    MultiplierTable<typename Format::Kind> table;
    if constexpr (Format::kGroups > 1) {
      table.Fill([&](size_t v, size_t part) WEFT_INLINE_LAMBDA {
        return Dot<Format::kBits>::PrepareMultiplier(Format::Multiplier({bytes, v}, part));
      });
    }
    return table;
  }
  // Gives back the zero point, where the dot step subtracts it.
  WEFT_INLINE Floats Offset(size_t vector, size_t part) const {
    const Floats offset = Format::Offset({bytes, vector}, part);
    const Floats zero_point = Splat(1 << (Format::kBits - 1));
    return Format::kCentred ? hn::MulAdd(PartScale(vector, part), zero_point, offset) : offset;
  }

  WEFT_INLINE Floats PartScale(size_t vector, size_t part) const {
    if constexpr (Format::kGroups == 1) {
      return Scale(vector);
    } else {
      return Scale(vector) * hn::ConvertTo(kF32, Format::Multiplier({bytes, vector}, part));
    }
  }

  std::byte bytes[Format::kPackedBytes];
};

template <class Step>
WEFT_INLINE Words OperandOf(const auto& block, size_t vector, size_t group, size_t step) {
  return Step::Operand([&](size_t i) WEFT_INLINE_LAMBDA { return block.Codes(vector, group, i); },
                       step);
}

// Formats of one kind share this type, and so its tile. Its codes are ready for the dot step.
template <class Kind>
class UnpackedBlock : public Kind {
 public:
  WEFT_INLINE void Unpack(const auto& block) {
    multipliers_ = block.Multipliers();
#pragma GCC unroll 1
    for (size_t group = 0; group < Kind::kGroups; ++group) {
      codes_[group].Fill([&](size_t v, size_t step) WEFT_INLINE_LAMBDA {
        return OperandOf<Dot<Kind::kBits, true>>(block, v, group, step);
      });
    }
    scales_.Fill([&](size_t v, size_t /*part*/) WEFT_INLINE_LAMBDA { return block.Scale(v); });
    if constexpr (Kind::kHasOffset) {
      offsets_.Fill([&](size_t v, size_t part)
                        WEFT_INLINE_LAMBDA { return block.Offset(v, part); });
    }
  }

  WEFT_INLINE Words Codes(size_t vector, size_t group, size_t step) const {
    return codes_[group](vector, step);
  }
  WEFT_INLINE Floats Scale(size_t vector) const { return scales_(vector, 0); }
  WEFT_INLINE const MultiplierTable<Kind>& Multipliers() const { return multipliers_; }
  WEFT_INLINE Floats Offset(size_t vector, size_t part) const { return offsets_(vector, part); }

 private:
  [[no_unique_address]] MultiplierTable<Kind> multipliers_;
  PartTable<Words, kGroupSteps> codes_[Kind::kGroups];
  PartTable<Floats, 1> scales_;
  [[no_unique_address]] PartTable<Floats, Kind::kHasOffset ? Kind::kBlockParts : 0> offsets_;
};

// Calls body(index of its first group, block) for the blocks of `depth` inputs.
template <class Block>
WEFT_INLINE void ForEachBlock(const Block* block, size_t depth, const auto& body) {
  for (size_t first = 0; first < GroupsIn(depth); first += Block::kGroups) body(first, *block++);
}

}  // namespace weft::WEFT_TIER
