// The f32 register tile, for GEMM and for both products of attention.
#pragma once

#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {

// Prefetches a stream, at the pace of the tile that calls Advance.
struct Lookahead {
  template <size_t kLines>
  WEFT_INLINE void Advance() {
    WEFT_UNROLL
    for (size_t line = 0; line < kLines; ++line) Prefetch(next + line * kLine);
    next += step;
  }

  const std::byte* next;
  size_t step;
};

// Output columns lie across the lanes, so every tile shape adds along the depth in the same order.
template <size_t kRows, size_t kVectors>
struct Accumulators {
  WEFT_INLINE Accumulators(OutputRows output, bool resume) {
    ForEach([&](size_t r, size_t v) WEFT_INLINE_LAMBDA {
      at[r][v] = resume ? Load(output[r] + v * kLanes) : hn::Zero(kF32);
    });
  }

  WEFT_INLINE void StoreTo(OutputRows output) const {
    ForEach([&](size_t r, size_t v)
                WEFT_INLINE_LAMBDA { Store(at[r][v], output[r] + v * kLanes); });
  }

  WEFT_INLINE static void ForEach(const auto& body) {
    WEFT_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      WEFT_UNROLL
      for (size_t v = 0; v < kVectors; ++v) body(r, v);
    }
  }

  Floats at[kRows][kVectors];
};

// output [kRows][kVectors x kLanes] = a [kRows][depth] x b [depth][kVectors x kLanes], added to the
// output's own values if `resume`. `on_row` is called with each row of b.
template <size_t kRows, size_t kVectors, class T>
WEFT_INLINE void FloatTile(InputRows a, Rows<const T> b, size_t depth, OutputRows output,
                           bool resume, const auto& on_row) {
  Accumulators<kRows, kVectors> sums(output, resume);
#pragma GCC unroll 4
  for (size_t k = 0; k < depth; ++k) {
    on_row(b[k]);
    // The shorter side's operands stay in registers while the other's pass by.
    WEFT_UNROLL
    for (size_t i = 0; i < kRows * kVectors; ++i) {
      const size_t r = kRows < kVectors ? i % kRows : i / kVectors;
      const size_t v = kRows < kVectors ? i / kRows : i % kVectors;
      sums.at[r][v] = hn::MulAdd(Splat(a[r][k]), Load(b[k] + v * kLanes), sums.at[r][v]);
    }
  }
  sums.StoreTo(output);
}

}  // namespace weft::WEFT_TIER
