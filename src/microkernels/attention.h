// One KV head's part of a page holds keys [head_size][64], then values [64][padded head size]. An
// int8 cache goes on with the f32 scales of the keys [64], then of the values [64].
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/microkernels/kernels.h"
#include "weft.h"

namespace weft {

constexpr size_t kTileKeys = WEFT_PAGE_POSITIONS;

[[gnu::always_inline]] constexpr size_t PaddedHeadSize(size_t head_size) {
  constexpr size_t kWidestVector = 16;
  return (head_size + kWidestVector - 1) / kWidestVector * kWidestVector;
}

// The keys of a tile that one query row sees. Never empty, and later rows never start or end
// earlier.
struct KeyRange {
  uint32_t begin;
  uint32_t end;
};

// An unnormalized softmax average for each query row.
struct SoftmaxSums {
  float* maxima;
  float* totals;       // Of exp(score - maximum).
  OutputRows outputs;  // Values weighted likewise, at the padded head size.

  [[gnu::always_inline]] SoftmaxSums From(size_t row) const {
    return {maxima + row, totals + row, outputs.From(row)};
  }
};

struct AttentionTile {
  size_t rows;
  size_t head_size;
  float scale;
  float soft_cap;
  InputRows queries;
  const KeyRange* ranges;
  const std::byte* page;
  const std::byte* next_pages[2];  // To prefetch; they may repeat `page`.
  float* scores;                   // Scratch of [rows][64].
  float* trace;  // Null, or [rows][2][64] for a row's raw scores, then its probabilities.
};

struct AttentionKernels {
  struct Cache {
    // `scale` is for int8; 0 fits one to the key and one to the value.
    void (*append)(size_t head_size, float scale, const float* key, const float* value,
                   size_t position_in_page, std::byte* page);
    void (*attend)(const AttentionTile& tile, const SoftmaxSums& sums);
  };
  Cache f32;
  Cache f16;
  Cache int8;
  // Overwrites the tile's maxima and totals.
  void (*merge)(size_t rows, size_t head_size, const SoftmaxSums& tile, const SoftmaxSums& running);
  void (*normalize)(size_t rows, size_t head_size, const SoftmaxSums& sums, OutputRows output);
};

}  // namespace weft
