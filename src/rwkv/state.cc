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

struct Version7Conversion {
  // A layer has two vectors, then a matrix for each head.
  static void ConvertLayer(void* context, size_t layer) {
    const auto& [from, to, width, head_size] = *static_cast<Version7Conversion*>(context);
    const size_t begin = layer * (2 + head_size) * width;
    const size_t end = begin + (2 + head_size) * width;
    Copy(from + begin, 2 * width, to + begin);
    for (size_t at = begin + 2 * width; at < end; at += head_size * head_size) {
      Transpose(from + at, head_size, to + at);
    }
  }

  const float* from;
  float* to;
  size_t width;
  size_t head_size;
};

}  // namespace

size_t StateFloats(const models::Model& model) {
  return model.graph().state_layout().state_bytes / sizeof(float);
}

void ConvertState(const models::Model& model, const float* from, float* to, pthreadpool_t pool) {
  const size_t floats = StateFloats(model);
  if (model.architecture() != std::string_view("rwkv7")) return Copy(from, floats, to);
  const size_t width = model.dimensions().width;
  const size_t layers = model.dimensions().layers;
  Version7Conversion conversion = {from, to, width, floats / layers / width - 2};
  pthreadpool_parallelize_1d(pool, Version7Conversion::ConvertLayer, &conversion, layers,
                             PTHREADPOOL_FLAG_YIELD_WORKERS);
}

}  // namespace weft::rwkv
