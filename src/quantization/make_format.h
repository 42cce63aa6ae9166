// Makes the record of a format from the struct of its block.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "src/quantization/format.h"

namespace weft {

// A Block's members are its stored bytes, which are copied because they may be misaligned. Blocks
// of 32 are copied many at once: a load that spans two stores just made has to wait for both.
template <class Block>
using Batch = std::array<Block, Block::kValues == 32 ? 32 : 1>;

template <class Block>
void DecodeBlocks(const std::byte* encoded, size_t count, float* values) {
  const size_t blocks = count / Block::kValues;
  Batch<Block> batch;
  for (size_t first = 0; first < blocks; first += batch.size()) {
    const size_t length = batch.size() == 1 ? 1 : std::min(batch.size(), blocks - first);
    std::memcpy(batch.data(), encoded + first * sizeof(Block), length * sizeof(Block));
    for (size_t i = 0; i < length; ++i) batch[i].Decode(values + (first + i) * Block::kValues);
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

#ifdef __x86_64__
template <auto kLoop, class From, class To>
[[gnu::target("avx2"), gnu::flatten]] auto RunWithAvx2(const From* from, size_t count, To* to) {
  return kLoop(from, count, to);
}
#endif

// The loops add in one order and fuse nothing, so every vector width gives the same bits.
template <auto kLoop, class From, class To>
auto RunWidest(const From* from, size_t count, To* to) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return RunWithAvx2<kLoop>(from, count, to);
#endif
  return kLoop(from, count, to);
}

template <class Block, auto kEncodeRow = EncodeBlocks<Block>>
constexpr Format MakeFormat(weft_datatype datatype, const char* name) {
  // Nibbles unpack in two halves of 16 bytes, which a load of 32 would have to wait for.
  constexpr bool kNarrow = Block::kValues == 32 && sizeof(Block) < 32;
  return {datatype,
          name,
          Block::kValues,
          sizeof(Block),
          kNarrow ? DecodeBlocks<Block> : RunWidest<DecodeBlocks<Block>, std::byte, float>,
          RunWidest<kEncodeRow, float, std::byte>};
}

}  // namespace weft
