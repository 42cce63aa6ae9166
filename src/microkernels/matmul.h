// The product of two f32 matrices, neither of them packed beforehand.
#pragma once

#include <cstddef>

#include "src/microkernels/kernels.h"

namespace weft {

constexpr size_t kMaxMatmulRows = 288;  // A multiple of every tier's tile.

// output [rows, columns] = a [rows, depth] x b [depth, columns].
struct MatmulTask {
  size_t rows;
  size_t columns;
  size_t depth;
  InputRows a;
  InputRows b;
  bool b_transposed;  // It is [columns, depth].
  OutputRows output;
  std::byte* scratch;
};

struct MatmulKernels {
  size_t panel_columns;  // Tasks run fastest with a multiple of this many columns.
  size_t scratch_bytes;
  void (*multiply)(const MatmulTask& task);
};

}  // namespace weft
