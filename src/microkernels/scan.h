// Recurrences of independent channels, over one or more tokens of a sequence. They update the
// state.
#pragma once

#include <cstddef>

#include "src/microkernels/kernels.h"

namespace weft {

struct ConvolutionTask {
  size_t tokens;
  size_t channels;
  size_t taps;
  InputRows input;
  InputRows filter;
  const float* bias;  // May be null.
  OutputRows state;   // The taps - 1 inputs before the first.
  OutputRows output;
};

struct ScanKernels {
  void (*convolve)(const ConvolutionTask& task);
  void (*linear)(size_t tokens, size_t channels, InputRows input, InputRows gate, float* state,
                 OutputRows output);
};

}  // namespace weft
