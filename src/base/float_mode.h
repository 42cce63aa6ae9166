#pragma once

#include <immintrin.h>

namespace weft {

// Round to nearest, flush subnormals, raise no traps; and the caller's mode afterwards.
class FloatMode {
 public:
  FloatMode() { _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  FloatMode(const FloatMode&) = delete;
  ~FloatMode() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
};

}  // namespace weft
