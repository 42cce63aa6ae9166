// Kernels that change how values are stored. Strides count bytes.
#pragma once

#include <cstddef>

#include "src/microkernels/kernels.h"
#include "weft.h"

namespace weft {

// `rows` and `columns` are those of the input.
using LayoutKernel = void (*)(size_t rows, size_t columns, Rows<const std::byte> input,
                              Rows<std::byte> output);

struct LayoutKernels {
  // Among f32, f16 and bf16.
  LayoutKernel Converter(weft_datatype from, weft_datatype to) const {
    return convert[from - weft_datatype_fp32][to - weft_datatype_fp32];
  }
  // For elements of 1, 2 or 4 bytes.
  LayoutKernel Transposer(size_t element_bytes) const { return transpose[element_bytes / 2]; }

  LayoutKernel convert[3][3];
  LayoutKernel transpose[3];
};

}  // namespace weft
