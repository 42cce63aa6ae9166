// Weft's attention, run through the public API and put in the terms of XQA's generator.
#pragma once

#include "cli/check_attention/dump.h"

namespace weft::xqa {

// Returns q, k and v with all their stages, none rounded to f16. The keys and values are multiples
// of `kv_scale`. Weft must be initialized.
Dump RunKernel(const Dump& inputs, double kv_scale);

}  // namespace weft::xqa
