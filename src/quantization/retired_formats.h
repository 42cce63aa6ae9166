// The blocks of rwkv.cpp's files of April 2023. No kernel reads them: a loader converts them.
#pragma once

#include <cstddef>
#include <span>

#include "src/quantization/format.h"

namespace weft {

struct RetiredFormat {
  const char* name;
  size_t block_values;
  size_t block_bytes;
  weft_datatype successor;
  // Converts whole blocks to `successor`. Rounding to f16 is the only change to the values.
  void (*upgrade)(std::span<const std::byte> blocks, std::byte* upgraded);
};

std::span<const RetiredFormat> RetiredFormats();

// Q4_1_O, the one that is still written. It has no weft_datatype.
const Format& OutlierFormat();

}  // namespace weft
