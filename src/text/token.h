#pragma once

#include <cstdint>

namespace weft {

// An index into a vocabulary.
using Token = int32_t;

constexpr Token kNoToken = -1;

}  // namespace weft
