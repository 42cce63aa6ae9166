#include "src/rwkv/state.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "src/base/memory.h"

namespace weft::rwkv {
namespace {

// The work is bound by memory, so the vectors that every CPU has are wide enough.
constexpr size_t kLanes = 4;
using Floats [[gnu::vector_size(kLanes * sizeof(float))]] = float;

struct Tile {
  [[gnu::always_inline]] static Tile Load(const float* corner, size_t stride) {
    Tile tile;
#pragma GCC unroll 4
    for (size_t i = 0; i < kLanes; ++i)
      std::memcpy(&tile.rows[i], corner + i * stride, sizeof(Floats));
    return tile;
  }

  // Interleaving the two halves twice transposes four rows.
  [[gnu::always_inline]] Tile Interleaved() const {
    return {__builtin_shufflevector(rows[0], rows[2], 0, 4, 1, 5),
            __builtin_shufflevector(rows[0], rows[2], 2, 6, 3, 7),
            __builtin_shufflevector(rows[1], rows[3], 0, 4, 1, 5),
            __builtin_shufflevector(rows[1], rows[3], 2, 6, 3, 7)};
  }

  [[gnu::always_inline]] void StoreTransposed(float* corner, size_t stride) const {
    const Tile tile = Interleaved().Interleaved();
#pragma GCC unroll 4
    for (size_t i = 0; i < kLanes; ++i)
      std::memcpy(corner + i * stride, &tile.rows[i], sizeof(Floats));
  }

  Floats rows[kLanes];
};

// Exchanges mirrored tiles, so it works in place too.
void Transpose(const float* from, size_t size, float* to) {
  const size_t tiled = size - size % kLanes;
  // The order of the tiles defeats the CPU's prefetcher, so each pair asks for the next matrix.
  size_t ahead = size * size;
  for (size_t i = 0; i < tiled; i += kLanes) {
    for (size_t j = 0; j <= i; j += kLanes) {
#pragma GCC unroll 2
      for (int line = 0; line < 2; ++line, ahead += kCacheLine / sizeof(float)) {
        __builtin_prefetch(from + ahead);
        __builtin_prefetch(to + ahead);
      }
      const Tile lower = Tile::Load(from + i * size + j, size);
      const Tile upper = Tile::Load(from + j * size + i, size);
      lower.StoreTransposed(to + j * size + i, size);
      upper.StoreTransposed(to + i * size + j, size);
    }
  }
  for (size_t i = tiled; i < size; ++i) {
    for (size_t j = 0; j <= i; ++j) {
      const float lower = from[i * size + j];
      to[i * size + j] = from[j * size + i];
      to[j * size + i] = lower;
    }
  }
}

void Copy(const float* from, size_t count, float* to) {
  if (from != to) std::copy_n(from, count, to);
}

// A layer of version 7 has two vectors, then a matrix for each head.
void ConvertLayer(const float* from, size_t width, size_t head_size, float* to) {
  Copy(from, 2 * width, to);
  for (size_t at = 2 * width; at < (2 + head_size) * width; at += head_size * head_size) {
    Transpose(from + at, head_size, to + at);
  }
}

}  // namespace

size_t StateFloats(const models::Model& model) {
  return model.graph().state_layout().state_bytes / sizeof(float);
}

void ConvertState(const models::Model& model, const float* from, float* to,
                  const ParallelLoop& loop) {
  const size_t floats = StateFloats(model);
  if (model.architecture() != std::string_view("rwkv7")) return Copy(from, floats, to);
  const size_t width = model.dimensions().width;
  const size_t layers = model.dimensions().layers;
  const size_t each = floats / layers;
  loop.Run(layers, floats, [&](Range range, std::byte* /*scratch*/) {
    for (size_t layer = range.begin; layer < range.end; ++layer) {
      ConvertLayer(from + layer * each, width, each / width - 2, to + layer * each);
    }
  });
}

}  // namespace weft::rwkv
