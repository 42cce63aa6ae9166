// Reductions along a row, and down columns. NaN counts as larger than any number.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/microkernels/kernels.h"

namespace weft {

// Folds rows into the results so far, one for each column. Only argmax has `indices`, and numbers
// the rows from `first_index`.
using ColumnKernel = void (*)(size_t rows, size_t columns, InputRows input, float* results,
                              int32_t* indices, int32_t first_index);

struct ReduceKernels {
  float (*sum)(size_t count, const float* input);
  float (*maximum)(size_t count, const float* input);
  // The index of the first such value, or `count`.
  size_t (*find_equal)(size_t count, const float* input, float wanted);
  size_t (*find_larger)(size_t count, const float* input, float number);

  ColumnKernel column_sums;
  ColumnKernel column_maxima;
  ColumnKernel column_argmaxima;
};

}  // namespace weft
