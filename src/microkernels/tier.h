// Kernel sources are compiled once per tier, in the namespace weft::WEFT_TIER. This brings in that
// tier's dot step and tile sizes, and declares its tables.
#pragma once

#include "src/microkernels/kernels.h"
#include "src/microkernels/simd.h"
#include WEFT_TIER_HEADER

// A tier with a parent differs from it only in its dot step, and shares all other kernels.
#ifdef WEFT_PARENT_TIER
#define WEFT_HAS_PARENT true
#else
#define WEFT_HAS_PARENT false
#define WEFT_PARENT_TIER WEFT_TIER
#endif

namespace weft::WEFT_PARENT_TIER {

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

}  // namespace weft::WEFT_PARENT_TIER

namespace weft::WEFT_TIER {

namespace parent = WEFT_PARENT_TIER;
constexpr bool kHasParent = WEFT_HAS_PARENT;
constexpr size_t kPanelColumns = kTuning.panel_columns;

extern const GemmKernels kGemmKernels;  // NOLINT(readability-redundant-declaration)
extern const Kernels kKernels;

}  // namespace weft::WEFT_TIER
