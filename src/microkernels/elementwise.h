// Functions of one or two values.
#pragma once

#include <array>
#include <cstddef>

#include "src/microkernels/kernels.h"
#include "weft.h"

namespace weft {

constexpr size_t kUnaryFunctions = weft_unary_softplus + 1;
constexpr size_t kBinaryFunctions = weft_binary_pow + 1;

// Unary kernels ignore `b`.
using ElementwiseKernel = void (*)(size_t rows, size_t columns, InputRows a, InputRows b,
                                   OutputRows output);

struct ElementwiseKernels {
  std::array<ElementwiseKernel, kUnaryFunctions> unary;
  std::array<ElementwiseKernel, kBinaryFunctions> binary;
  ElementwiseKernel spread;  // Fills each row with the first value of that row of `a`.
  ElementwiseKernel clamp;   // Limits `a` to between the first two values of `b`.
  ElementwiseKernel round_to_f16;
};

}  // namespace weft
