// How many of a model's parameters and bytes have each type.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "src/quantization/format.h"
#include "weft_llm.h"

namespace weft::models {

// In the order of weft_datatype.
using WeightShares = std::vector<weft_llm_weight_share>;

inline void AddShare(WeightShares& shares, const Format& format, size_t rows, size_t width) {
  auto share =
      std::ranges::lower_bound(shares, format.datatype, {}, &weft_llm_weight_share::datatype);
  if (share == shares.end() || share->datatype != format.datatype) {
    share = shares.insert(share, {format.datatype});
  }
  share->parameters += rows * width;
  share->bytes += rows * format.Bytes(width);
}

}  // namespace weft::models
