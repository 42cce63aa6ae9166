// What a tier exports: constant tables of stateless loops. A kernel never allocates, never
// schedules and never touches memory outside its buffers. Strides count elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft.h"

namespace weft {

// Rows of floats. A stride of 0 repeats one row.
template <class T>
struct Rows {
  T* data;
  size_t stride;

  [[gnu::always_inline]] T* operator[](size_t row) const { return data + row * stride; }
  [[gnu::always_inline]] Rows From(size_t row, size_t column = 0) const {
    return {data + row * stride + column, stride};
  }
  // NOLINTNEXTLINE(google-explicit-constructor): as a pointer converts to const
  [[gnu::always_inline]] operator Rows<const T>() const { return {data, stride}; }
};
using InputRows = Rows<const float>;
using OutputRows = Rows<float>;

// ---- GEMM ----
// Packed weights are a sequence of panels, each of `panel_columns` output channels over the whole
// depth. Each row of activations is prepared once.

struct ActivationFormat {
  size_t (*row_bytes)(size_t depth);
  void (*prepare_row)(const float* row, size_t depth, std::byte* prepared);
};

struct GemmTask {
  const std::byte* weights;
  size_t panels;
  size_t depth;
  const std::byte* activations;  // Prepared rows, one after the other.
  size_t rows;
  OutputRows output;  // Receives whole panels.
  std::byte* scratch;
};

struct GemmKernel {
  const ActivationFormat* activations;
  void (*multiply)(const GemmTask& task);
};

struct WeightKernels {
  weft_datatype datatype;
  // Packs up to a panel of dense rows in the file's layout; missing ones become zeros. The panel
  // has the size of `panel_columns` such rows.
  void (*pack)(const std::byte* rows, size_t count, size_t depth, std::byte* panel);
  void (*decode_column)(const std::byte* panel, size_t column, size_t depth, float* values,
                        std::byte* scratch);
  GemmKernel fast;
  GemmKernel precise;  // With f32 activations.
};

struct GemmKernels {
  size_t panel_columns;
  size_t row_multiple;   // Tasks run fastest with a multiple of this many rows.
  size_t scratch_bytes;  // Aligned to a cache line.
  std::span<const WeightKernels> formats;
};

// ---- Elementwise ----

constexpr size_t kUnaryFunctions = weft_unary_relu_squared + 1;
constexpr size_t kBinaryFunctions = weft_binary_divide + 1;

// Unary kernels ignore `b`.
using ElementwiseKernel = void (*)(size_t rows, size_t columns, InputRows a, InputRows b,
                                   OutputRows output);

struct ElementwiseKernels {
  std::array<ElementwiseKernel, kUnaryFunctions> unary;
  std::array<ElementwiseKernel, kBinaryFunctions> binary;
  ElementwiseKernel spread;  // Fills each row with the first value of that row of `a`.
  void (*clamp)(size_t rows, size_t columns, float low, float high, OutputRows values);
};

// ---- Along one row ----

constexpr size_t kNorms = weft_norm_l2 + 1;

struct RowKernels {
  // `scale` and `bias` may be null.
  std::array<void (*)(size_t count, float epsilon, const float* input, const float* scale,
                      const float* bias, float* output),
             kNorms>
      norm;
  void (*softmax)(size_t count, const float* input, float* output);
  float (*sum)(size_t count, const float* input);
};

// ---- RoPE ----

// Rotates the heads of one token by one row of a table.
using RopeKernel = void (*)(size_t heads, size_t channels, const void* input, const void* table,
                            void* output);

struct RopeKernels {
  struct Pairings {
    RopeKernel split_half;
    RopeKernel interleaved;
  };
  Pairings f32;
  Pairings f16;
};

// ---- WKV ----

// One head of one sequence; for version 4, any run of channels. Each version reads what weft.h
// lists for it.
struct WkvTask {
  size_t tokens;
  size_t channels;
  InputRows receptance, key, value, decay, probe, removal;
  const float* bonus;
  OutputRows state;
  OutputRows output;
};
using WkvKernel = void (*)(const WkvTask& task);

struct WkvKernels {
  WkvKernel version4;
  WkvKernel version6;
  WkvKernel version7;
};

// ---- Attention ----
// One KV head's part of a page holds keys [head_size][64], then values [64][padded head size]. An
// int8 cache goes on with the f32 scales of the keys [64], then of the values [64].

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
  const std::byte* next_page;  // To prefetch; may be null.
  float* scores;               // Scratch of [rows][64].
  float* trace;  // Null, or [rows][2][64] for a row's raw scores, then its probabilities.
};

struct AttentionKernels {
  struct Cache {
    // `scale` is for int8; 0 fits one to the key and one to the value.
    void (*append)(size_t head_size, float scale, const float* key, const float* value,
                   size_t position_in_page, std::byte* page);
    void (*attend)(const AttentionTile& tile, SoftmaxSums sums);
  };
  Cache f32;
  Cache f16;
  Cache int8;
  // Overwrites the tile's maxima and totals.
  void (*merge)(size_t rows, size_t head_size, SoftmaxSums tile, SoftmaxSums running);
  void (*normalize)(size_t rows, size_t head_size, SoftmaxSums sums, OutputRows output);
};

// ---- NUQ streams ----

struct NuqKernels {
  // Both read `count` values from the start of a group on.
  struct Typed {
    void (*decode)(const std::byte* groups, float scale, size_t count, void* output);
    float (*dot)(const std::byte* groups, float scale, size_t count, const void* vector);
  };
  Typed f32;
  Typed bf16;
};

struct Kernels {
  const GemmKernels& gemm;
  const ElementwiseKernels& elementwise;
  const RowKernels& row;
  const RopeKernels& rope;
  const WkvKernels& wkv;
  const AttentionKernels& attention;
  const NuqKernels& nuq;
};

}  // namespace weft
