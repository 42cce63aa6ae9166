// The register tile for quantized weights and int8 activations.
//
// A tier's Dot<kBits> sums (code - 2^(kBits - 1)) x input over the four bytes of each lane: it
// Starts from a group's seed, Steps over Prepared codes, and Finishes with int32 sums.
#pragma once

#include "src/microkernels/float_tile.h"
#include "src/microkernels/gemm/activations.h"

namespace weft::WEFT_TIER {

// Weights as the tile reads them, straight from a packed block.
template <class Format>
struct PackedBlock : Coding<Format::kBits, Format::kHasOffset, Format::kScales> {
  static constexpr size_t kGroups = Format::kValues / kGroupValues;

  WEFT_INLINE Words Codes(size_t vector, size_t group, size_t step) const {
    return Dot<Format::kBits>::Prepare(Format::Codes({bytes, vector}, group, step));
  }
  WEFT_INLINE Floats Scale(size_t vector, size_t index) const {
    return Format::Scale({bytes, vector}, index);
  }
  // Gives back the zero point, which the dot step subtracts from the codes of every format.
  WEFT_INLINE Floats Offset(size_t vector, size_t group) const {
    return hn::MulAdd(Scale(vector, group), Splat(1 << (Format::kBits - 1)),
                      Format::Offset({bytes, vector}, group));
  }

  std::byte bytes[Format::kPackedBytes];
};

// The same, unpacked once for many rows. Formats with one coding share this type and its tile.
template <class FormatCoding>
struct UnpackedGroup : FormatCoding {
  static constexpr size_t kGroups = 1;

  WEFT_INLINE void Unpack(const auto& block, size_t group) {
    WEFT_UNROLL
    for (size_t v = 0; v < kPanelVectors; ++v) {
      WEFT_UNROLL
      for (size_t step = 0; step < kGroupSteps; ++step) {
        codes[step][v] = block.Codes(v, group, step);
      }
      WEFT_UNROLL
      for (size_t i = 0; i < this->kScales; ++i) {
        factors[i][v] = block.Scale(v, group * this->kScales + i);
      }
      if constexpr (FormatCoding::kHasOffset) factors[this->kScales][v] = block.Offset(v, group);
    }
  }

  WEFT_INLINE Words Codes(size_t vector, size_t /*group*/, size_t step) const {
    return codes[step][vector];
  }
  WEFT_INLINE Floats Scale(size_t vector, size_t index) const { return factors[index][vector]; }
  WEFT_INLINE Floats Offset(size_t vector, size_t /*group*/) const {
    return factors[this->kScales][vector];
  }

  Words codes[kGroupSteps][kPanelVectors];
  Floats factors[FormatCoding::kScales + (FormatCoding::kHasOffset ? 1 : 0)][kPanelVectors];
};

// Hands out blocks in order. A format whose blocks depend on earlier bytes has its own.
template <class Block>
class BlockReader {
 public:
  WEFT_INLINE explicit BlockReader(const Block* blocks) : next_(blocks) {}
  WEFT_INLINE const Block& Next() { return *next_++; }

 private:
  const Block* next_;
};

// Adds the products of the inputs that share the weights' scale number `part` of a group.
template <size_t kRows, class Block>
WEFT_INLINE void AddScaledDots(const Block& block, size_t group, size_t part,
                               const auto& activations_of_row,
                               Accumulators<kRows, kPanelVectors>& sums) {
  using Step = Dot<Block::kBits>;
  constexpr size_t kSteps = kGroupSteps / Block::kScales;
  constexpr size_t kVectors = Block::kVectorsAtOnce;
  Ints dots[kRows][kPanelVectors];
  ForEachTile<kVectors, 0>(kPanelVectors, [&](size_t first, auto) WEFT_INLINE_LAMBDA {
    WEFT_UNROLL
    for (size_t i = 0; i < kSteps; ++i) {
      const size_t step = part * kSteps + i;
      Words codes[kVectors];
      WEFT_UNROLL
      for (size_t v = 0; v < kVectors; ++v) codes[v] = block.Codes(first + v, group, step);
      Accumulators<kRows, kVectors>::ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
        const ActivationGroup& x = activations_of_row(r);
        const Ints seed = hn::Set(kI32, Block::kScales == 1 ? x.seed : x.half_seeds[part]);
        dots[r][first + v] = Step::Step(i == 0 ? Step::Start(seed) : dots[r][first + v], codes[v],
                                        hn::Set(kI32, x.codes[step]));
      });
    }
  });
  sums.ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
    const Floats scale =
        block.Scale(v, group * Block::kScales + part) * Splat(activations_of_row(r).scale);
    sums.at[r][v] = hn::MulAdd(hn::ConvertTo(kF32, Step::Finish(dots[r][v])), scale, sums.at[r][v]);
  });
}

// One panel x kRows rows, over `depth` inputs. `on_group` is called once per group.
template <size_t kRows, class Block>
WEFT_INLINE void IntegerTile(Rows<const ActivationGroup> rows, const Block* blocks, size_t depth,
                             OutputRows output, bool resume, const auto& on_group) {
  Accumulators<kRows, kPanelVectors> sums(output, resume);
  BlockReader<Block> reader(blocks);
  for (size_t first = 0; first < GroupsIn(depth); first += Block::kGroups) {
    const auto& block = reader.Next();
    WEFT_UNROLL
    for (size_t group = 0; group < Block::kGroups; ++group) {
      on_group();
      const auto activations_of_row = [&](size_t r) WEFT_INLINE_LAMBDA -> const ActivationGroup& {
        return rows[r][first + group];
      };
      WEFT_UNROLL
      for (size_t part = 0; part < Block::kScales; ++part) {
        AddScaledDots(block, group, part, activations_of_row, sums);
      }
      if constexpr (Block::kHasOffset) {
        sums.ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
          sums.at[r][v] =
              hn::MulAdd(block.Offset(v, group), Splat(activations_of_row(r).sum), sums.at[r][v]);
        });
      }
    }
  }
  sums.StoreTo(output);
}

}  // namespace weft::WEFT_TIER
