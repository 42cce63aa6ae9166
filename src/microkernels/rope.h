#pragma once

#include <cstddef>

#include "src/microkernels/kernels.h"

namespace weft {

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

}  // namespace weft
