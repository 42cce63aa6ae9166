// Kernel sources are compiled once per tier, in the namespace weft::WEFT_TIER. This brings in that
// tier's dot step and tile sizes, and declares its tables.
#pragma once

#include "src/microkernels/kernels.h"
#include "src/microkernels/simd.h"
#include WEFT_TIER_HEADER

namespace weft::WEFT_TIER {

extern const GemmKernels kGemmKernels;
extern const ElementwiseKernels kElementwiseKernels;
extern const RowKernels kRowKernels;
extern const RopeKernels kRopeKernels;
extern const WkvKernels kWkvKernels;
extern const AttentionKernels kAttentionKernels;
extern const NuqKernels kNuqKernels;
extern const LayoutKernels kLayoutKernels;
extern const ReduceKernels kReduceKernels;
extern const MatmulKernels kMatmulKernels;
extern const ScanKernels kScanKernels;
extern const Kernels kKernels;

}  // namespace weft::WEFT_TIER
