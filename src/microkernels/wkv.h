// RWKV's recurrences.
#pragma once

#include <cstddef>

#include "src/microkernels/kernels.h"

namespace weft {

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

}  // namespace weft
