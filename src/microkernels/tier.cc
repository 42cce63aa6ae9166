#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {

constexpr Kernels kKernels = {
    kGemmKernels,           parent::kElementwiseKernels, parent::kRowKernels,
    parent::kRopeKernels,   parent::kWkvKernels,         parent::kAttentionKernels,
    parent::kNuqKernels,    parent::kLayoutKernels,      parent::kReduceKernels,
    parent::kMatmulKernels, parent::kScanKernels};

}  // namespace weft::WEFT_TIER
