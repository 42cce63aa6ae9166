// Makes the record of a format from the struct of its block.
#pragma once

#include <cstddef>
#include <cstring>

#include "src/quantization/format.h"

namespace weft {

// A Block's members are its stored bytes, which are copied because they may be misaligned.
template <class Block>
void DecodeBlocks(const std::byte* encoded, size_t count, float* values) {
  for (size_t i = 0; i < count / Block::kValues; ++i) {
    Block block;
    std::memcpy(&block, encoded + i * sizeof(Block), sizeof(Block));
    block.Decode(values + i * Block::kValues);
  }
}

template <class Block>
bool EncodeBlocks(const float* values, size_t count, std::byte* encoded) {
  unsigned failed = 0;  // Leaving early would keep the float formats' loops from vectorizing.
  for (size_t i = 0; i < count / Block::kValues; ++i) {
    Block block{};
    failed |= block.Encode(values + i * Block::kValues) ? 0 : 1;
    std::memcpy(encoded + i * sizeof(Block), &block, sizeof(Block));
  }
  return failed == 0;
}

template <class Block>
constexpr Format MakeFormat(weft_datatype datatype, const char* name) {
  return {datatype, name, Block::kValues, sizeof(Block), DecodeBlocks<Block>, EncodeBlocks<Block>};
}

}  // namespace weft
