// A tier with a parent has the parent's layout, and uses its kernels for all but integer products.
#pragma once

#include <array>
#include <utility>

#include "src/microkernels/gemm.h"
#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {

// The parent's table lies in another file, so a constant cannot copy from it.
template <size_t kFormat, auto kKernel>
constexpr auto kCallParent =
    [](auto... arguments) { (parent::kGemmKernels.formats[kFormat].*kKernel)(arguments...); };

template <size_t kFormat>
constexpr WeightKernels ShareWithParent(const WeightKernels& own) {
  const GemmKernel precise = {own.precise.activations, [](const GemmTask& task) {
                                parent::kGemmKernels.formats[kFormat].precise.multiply(task);
                              }};
  return {own.datatype, kCallParent<kFormat, &WeightKernels::pack>,
          kCallParent<kFormat, &WeightKernels::decode_column>,
          own.fast.activations == own.precise.activations ? precise : own.fast, precise};
}

// No code is emitted for the kernels that this replaces.
template <const auto& kFormats>
constexpr auto kWithParentsKernels = []<size_t... kIndices>(std::index_sequence<kIndices...>) {
  if constexpr (!kHasParent) {
    return kFormats;
  } else {
    return std::array{ShareWithParent<kIndices>(kFormats[kIndices])...};
  }
}
(std::make_index_sequence<std::size(kFormats)>());

}  // namespace weft::WEFT_TIER
