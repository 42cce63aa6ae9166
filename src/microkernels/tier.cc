#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {

constexpr Kernels kKernels = {kGemmKernels,   kElementwiseKernels, kRowKernels, kRopeKernels,
                              kWkvKernels,    kAttentionKernels,   kNuqKernels, kLayoutKernels,
                              kReduceKernels, kMatmulKernels,      kScanKernels};

}  // namespace weft::WEFT_TIER
