// How far rounding alone can take the generator's stages from the kernel's.
#pragma once

#include "cli/check_attention/dump.h"

namespace weft::xqa {

// The largest difference allowed in each element of each result. A stage's tolerance reads only the
// earlier stages of `theirs`, so it holds once those have passed.
Dump Tolerances(const Dump& ours, const Dump& theirs, double kv_scale);

}  // namespace weft::xqa
