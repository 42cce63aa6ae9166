// Kernels that normalize one row.
#pragma once

#include <array>
#include <cstddef>

#include "src/microkernels/kernels.h"
#include "weft.h"

namespace weft {

constexpr size_t kNorms = weft_norm_l2 + 1;

struct RowKernels {
  // Of consecutive groups of `count` values each. `scale` and `bias` may be null.
  std::array<void (*)(size_t groups, size_t count, float epsilon, const float* input,
                      const float* scale, const float* bias, float* output),
             kNorms>
      norm;
  void (*softmax)(size_t count, const float* input, float* output);
};

}  // namespace weft
