// Kernels that read NUQ streams.
#pragma once

#include <cstddef>

#include "src/microkernels/kernels.h"

namespace weft {

struct NuqKernels {
  // Both read `count` values from the start of a group on.
  struct Typed {
    void (*decode)(const std::byte* groups, float scale, size_t count, void* output);
    float (*dot)(const std::byte* groups, float scale, size_t count, const void* vector);
  };
  Typed f32;
  Typed bf16;
};

}  // namespace weft
