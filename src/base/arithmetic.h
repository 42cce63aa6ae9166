// Arithmetic on sizes.
#pragma once

#include <cstddef>

#include "src/base/error.h"

namespace weft {

constexpr size_t DivideRoundUp(size_t n, size_t divisor) {
  return n / divisor + (n % divisor != 0 ? 1 : 0);
}
constexpr size_t RoundUp(size_t n, size_t multiple) {
  return DivideRoundUp(n, multiple) * multiple;
}

// More than any address space holds, and small enough that sums of sizes cannot wrap.
constexpr size_t kMaxSize = size_t{1} << 48;

inline size_t CheckedProduct(size_t a, size_t b) {
  size_t product = 0;
  Require(!__builtin_mul_overflow(a, b, &product) && product <= kMaxSize, "the size ", a, " x ", b,
          " is too large");
  return product;
}

}  // namespace weft
