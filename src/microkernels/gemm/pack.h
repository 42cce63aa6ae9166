// Between a file's rows, packed panels and plain floats.
#pragma once

#include "src/microkernels/gemm/formats.h"

namespace weft::WEFT_TIER {

template <class Format>
WEFT_INLINE void PackBlock(const std::byte* block, size_t column, std::byte* packed) {
  const auto pack_words = [&](size_t begin, size_t end) WEFT_INLINE_LAMBDA {
    WEFT_UNROLL
    for (size_t offset = begin; offset < end; offset += 4) {
      uint32_t word = 0;
      std::memcpy(&word, block + offset, 4);
      word = Format::Repack(offset, word);
      std::memcpy(packed + offset * kPanelColumns + column * 4, &word, 4);
    }
  };
  constexpr size_t kHalvesEnd = Format::kHalvesAt + Format::kHalfBytes;
  pack_words(0, Format::kHalvesAt);
  for (size_t offset = Format::kHalvesAt; offset < kHalvesEnd; offset += 2) {
    std::memcpy(packed + offset * kPanelColumns + column * 2, block + offset, 2);
  }
  pack_words(kHalvesEnd, Format::kBytes);
}

template <class Format>
void PackPanel(const std::byte* rows, size_t count, size_t depth, std::byte* panel) {
  constexpr size_t kRun = 256 / Format::kBytes;  // Blocks whose packed form stays in the L1 cache.
  const size_t blocks = depth / Format::kValues;
  if (count < kPanelColumns) std::memset(panel, 0, blocks * Format::kPackedBytes);
  for (size_t first = 0; first < blocks; first += kRun) {
    for (size_t column = 0; column < count; ++column) {
      for (size_t block = first; block < Least(first + kRun, blocks); ++block) {
        PackBlock<Format>(rows + (column * blocks + block) * Format::kBytes, column,
                          panel + block * Format::kPackedBytes);
      }
    }
  }
}

template <class Format>
concept IsFloat = Format::kValues == 1;

// Writes `depth` inputs of a panel as floats [depth][kPanelColumns], exactly.
template <IsFloat Format>
void DecodePanel(const std::byte* panel, size_t depth, float* values) {
  const auto* elements = reinterpret_cast<const typename Format::Element*>(panel);
  for (size_t i = 0; i < depth * kPanelColumns; i += kLanes) Store(Load(elements + i), values + i);
}

template <class Format>
void DecodePanel(const std::byte* panel, size_t depth, float* values) {
  constexpr size_t kGroups = Format::kValues / kGroupValues;
  const Floats zero_point = Splat(Format::kHasOffset ? 0 : 1 << (Format::kBits - 1));
  for (size_t index = 0; index < depth / kGroupValues; ++index) {
    const size_t group = index % kGroups;
    for (size_t vector = 0; vector < kPanelVectors; ++vector) {
      const Fields fields(panel + index / kGroups * Format::kPackedBytes, vector);
      float* out = values + index * kGroupValues * kPanelColumns + vector * kLanes;
      for (size_t step = 0; step < kGroupSteps; ++step) {
        const Floats scale =
            Format::Scale(fields, (group * kGroupSteps + step) * Format::kScales / kGroupSteps);
        Words codes = Format::Codes(fields, group, step);
        for (size_t i = 0; i < kStepValues; ++i, out += kPanelColumns) {
          Floats value = (ToFloats(codes & SplatBits(0xff)) - zero_point) * scale;
          if constexpr (Format::kHasOffset) value += Format::Offset(fields, group);
          Store(value, out);
          codes = hn::ShiftRight<8>(codes);
        }
      }
    }
  }
}

}  // namespace weft::WEFT_TIER
