// Between a file's rows, packed panels and plain floats.
#pragma once

#include "src/microkernels/gemm/blocks.h"

namespace weft::WEFT_TIER {

// Copies one column's block to its place among the panel's widened fields.
template <class Format>
WEFT_INLINE void SpreadFields(const std::byte* block, size_t column, std::byte* packed) {
  const auto spread = [&](size_t begin, size_t end, auto width) WEFT_INLINE_LAMBDA {
    WEFT_UNROLL
    for (size_t offset = begin; offset < end; offset += width) {
      const size_t source = (offset + Format::kBytes - Format::kMovedBytes) % Format::kBytes;
      std::memcpy(packed + offset * kPanelColumns + column * width, block + source, width);
    }
  };
  constexpr size_t kNarrowEnd = Format::kNarrowAt + Format::kNarrowBytes;
  spread(0, Format::kNarrowAt, Constant<4>{});
  spread(Format::kNarrowAt, kNarrowEnd, Constant<Least(Format::kNarrowBytes, 2)>{});
  spread(kNarrowEnd, Format::kBytes, Constant<4>{});
}

// Moves a widened block's codes from the file's order to that of DenseCodes.
template <class Format>
WEFT_INLINE void ReorderCodes(std::byte* block) {
  constexpr size_t kGroups = Format::kGroups;
  constexpr size_t kWords = Format::Dense::kBytes / 4;
  Words dense[kGroups][kWords][kPanelVectors];
  for (size_t group = 0; group < kGroups; ++group) {
    for (size_t v = 0; v < kPanelVectors; ++v) {
      Words words[kWords];  // On Arm, `= {}` would not clear vectors.
      WEFT_UNROLL
      for (Words& word : words) word = hn::Zero(kU32);
      WEFT_UNROLL
      for (size_t step = 0; step < kGroupSteps; ++step) {
        const Words codes = Format::FileCodes({block, v}, group, step);
        Format::Dense::ForEachPiece(
            step, [&](size_t word, size_t bits, size_t stored, size_t used)
                      WEFT_INLINE_LAMBDA { words[word] |= MoveBits(codes, bits, used, stored); });
      }
      WEFT_UNROLL
      for (size_t word = 0; word < kWords; ++word) dense[group][word][v] = words[word];
    }
  }
  std::memcpy(block + Format::CodesAt(0) * kPanelColumns, dense, sizeof(dense));
}

template <class Format>
void PackPanel(const std::byte* rows, size_t count, size_t depth, std::byte* panel) {
  constexpr size_t kRun = 256 / Format::kBytes;  // Blocks whose packed form stays in the L1 cache.
  const size_t blocks = depth / Format::kValues;
  if (count < kPanelColumns) std::memset(panel, 0, blocks * Format::kPackedBytes);
  for (size_t first = 0; first < blocks; first += kRun) {
    const size_t end = Least(first + kRun, blocks);
    for (size_t column = 0; column < count; ++column) {
      for (size_t block = first; block < end; ++block) {
        SpreadFields<Format>(rows + (column * blocks + block) * Format::kBytes, column,
                             panel + block * Format::kPackedBytes);
      }
    }
    if constexpr (!IsFloat<Format>) {
      for (size_t i = first; i < end; ++i) ReorderCodes<Format>(panel + i * Format::kPackedBytes);
    }
  }
}

// Writes `depth` inputs of a panel as floats [depth][kPanelColumns], exactly.
template <IsFloat Format>
void DecodePanel(const std::byte* panel, size_t depth, float* values) {
  const auto* elements = reinterpret_cast<const typename Format::Element*>(panel);
  for (size_t i = 0; i < depth * kPanelColumns; i += kLanes) Store(Load(elements + i), values + i);
}

// One vector's columns of `steps` steps. Formats of every kind share this loop.
[[gnu::noinline]] inline void DecodeSteps(const Words* codes, size_t steps, Floats zero_point,
                                          Floats scale, Floats offset, float* values) {
  for (size_t step = 0; step < steps; ++step) {
    WEFT_UNROLL
    for (size_t i = 0; i < kStepValues; ++i, values += kPanelColumns) {
      Store((ToFloats(FieldOf<8>(codes[step], i)) - zero_point) * scale + offset, values);
    }
  }
}

template <class Format>
void DecodePanel(const std::byte* panel, size_t depth, float* values) {
  constexpr size_t kGroups = Format::kGroups;
  constexpr size_t kSteps = kGroupSteps / Format::kParts;
  const Floats zero_point = Splat(Format::kHasOffset ? 0 : 1 << (Format::kBits - 1));
  for (size_t group = 0; group < depth / kGroupValues; ++group) {
    const auto& block = reinterpret_cast<const PackedBlock<Format>*>(panel)[group / kGroups];
    for (size_t v = 0; v < kPanelVectors; ++v) {
      Words codes[kGroupSteps];
      WEFT_UNROLL
      for (size_t i = 0; i < kGroupSteps; ++i) codes[i] = block.Codes(v, group % kGroups, i);
      for (size_t step = 0; step < kGroupSteps; step += kSteps) {
        const size_t part = (group % kGroups * kGroupSteps + step) / kSteps;
        Floats offset = Splat(-0.0F);  // Adding this changes nothing, not even a zero's sign.
        if constexpr (Format::kHasOffset) offset = Format::Offset({block.bytes, v}, part);
        const size_t input = group * kGroupValues + step * kStepValues;
        DecodeSteps(codes + step, kSteps, zero_point, block.PartScale(v, part), offset,
                    values + input * kPanelColumns + v * kLanes);
      }
    }
  }
}

}  // namespace weft::WEFT_TIER
