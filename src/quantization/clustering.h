// The clusters of least squared error for one NUQ group.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft.h"

namespace weft {

constexpr size_t kNuqGroupValues = WEFT_NUQ_GROUP_VALUES;
constexpr size_t kNuqClusters = WEFT_NUQ_CLUSTERS;

struct Clusters {
  size_t unused;                                 // These come first, with centres of 0.
  std::array<float, kNuqClusters> centres;       // The used ones ascend.
  std::array<uint8_t, kNuqGroupValues> indices;  // 0 past the last value.
};

// Takes 1 to kNuqGroupValues finite values, and ignores the low 8 bits of each.
Clusters FindClusters(std::span<const float> values);

}  // namespace weft
