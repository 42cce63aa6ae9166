#pragma once

#include <cstddef>

#include "src/base/shared_state.h"
#include "src/microkernels/kernels.h"

namespace weft {

// Those of the tier that weft_initialize chose. Fails before that call.
const Kernels& ActiveKernels() WEFT_SHARED_STATE(active_kernels);

// GemmTask::streams for this CPU, whatever the tier.
size_t MemoryStreams();

}  // namespace weft
