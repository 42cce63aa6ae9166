#pragma once

#include "src/microkernels/kernels.h"

namespace weft {

// Those of the tier that weft_initialize chose. Fails before that call.
const Kernels& ActiveKernels();

}  // namespace weft
