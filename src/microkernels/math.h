// Functions on vectors. They reach their limits at infinity and pass NaN on.
#pragma once

#include "src/microkernels/simd.h"

namespace weft::WEFT_TIER {

WEFT_INLINE Floats Add(Floats a, Floats b) { return a + b; }

// Comparing passes NaN on; Highway's Min and Max may not.
WEFT_INLINE Floats Minimum(Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(a <= b, hn::IsNaN(a)), a, b);
}
WEFT_INLINE Floats Maximum(Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(a >= b, hn::IsNaN(a)), a, b);
}

// As ForEachVector, for bodies so short that the loop itself would show.
WEFT_INLINE void ForEachVectorUnrolled(size_t count, const auto& body) {
  constexpr size_t kVectors = 4;
  size_t done = 0;
  for (; done + kVectors * kLanes <= count; done += kVectors * kLanes) {
    WEFT_UNROLL
    for (size_t i = 0; i < kVectors; ++i) body(done + i * kLanes, Whole{});
  }
  ForEachVector(count - done,
                [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA { body(done + i, lanes); });
}

// Combines term(index, lanes) over [0, count), in four chains to hide the latency of each step.
WEFT_INLINE Floats FoldTerms(size_t count, float identity, const auto& combine, const auto& term) {
  constexpr size_t kChains = 4;
  Floats chains[kChains] = {Splat(identity), Splat(identity), Splat(identity), Splat(identity)};
  size_t done = 0;
  for (; done + kChains * kLanes <= count; done += kChains * kLanes) {
    WEFT_UNROLL
    for (size_t i = 0; i < kChains; ++i) {
      chains[i] = combine(chains[i], term(done + i * kLanes, Whole{}));
    }
  }
  ForEachVector(count - done, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    chains[0] = combine(chains[0], Padded(term(done + i, lanes), lanes, identity));
  });
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

WEFT_INLINE float SumTerms(size_t count, const auto& term) {
  return SumOf(FoldTerms(
      count, 0, [](Floats a, Floats b) WEFT_INLINE_LAMBDA { return a + b; }, term));
}

// May overlook NaN.
WEFT_INLINE float MaxOfTerms(size_t count, const auto& term) {
  const auto larger = [](Floats a, Floats b) WEFT_INLINE_LAMBDA { return hn::Max(a, b); };
  return hn::GetLane(hn::MaxOfLanes(kF32, FoldTerms(count, -kInfinity, larger, term)));
}

// ln 2 in two parts, the first short enough that its product with an exponent is exact.
constexpr float kLn2High = 0x1.62e4p-1F;
constexpr float kLn2Low = 0x1.7f7d1cp-20F;

// exp(x) = (1 + fraction) x 2^n.
struct ExpParts {
  Floats fraction;
  Floats power;  // 2^n.
};

WEFT_INLINE ExpParts SplitExp(Floats x) {
  constexpr float kBias = kRoundingBias + 127;  // Leaves an exponent field in the low bits.
  const Floats biased = hn::MulAdd(x, Splat(0x1.715476p0F), Splat(kBias));
  const Floats n = biased - Splat(kBias);
  Floats r = hn::NegMulAdd(n, Splat(kLn2High), x);
  r = hn::NegMulAdd(n, Splat(kLn2Low), r);
  // A near-minimax fit of (exp(r) - 1 - r) / r^2 on [-ln 2 / 2, ln 2 / 2].
  Floats p = hn::MulAdd(r, Splat(0x1.6bebf2p-10F), Splat(0x1.1227f6p-7F));
  p = hn::MulAdd(p, r, Splat(0x1.555674p-5F));
  p = hn::MulAdd(p, r, Splat(0x1.5554bp-3F));
  p = hn::MulAdd(p, r, Splat(0x1.fffffep-2F));
  return {hn::MulAdd(p, r * r, r), hn::BitCast(kF32, hn::ShiftLeft<23>(BitsOf(biased)))};
}

// Below this, exp is subnormal.
constexpr float kExpUnderflow = -87.3365F;

// Also right for positive x, up to -kExpUnderflow.
WEFT_INLINE Floats ExpOfNonPositive(Floats x) {
  const ExpParts parts = SplitExp(x);
  return hn::IfThenZeroElse(x < Splat(kExpUnderflow),
                            hn::MulAdd(parts.fraction, parts.power, parts.power));
}

WEFT_INLINE Floats Exp(Floats x) {
  const ExpParts parts = SplitExp(x);
  // Adding to the exponent field also reaches n = 128, where 2^n itself is infinite.
  const Floats y =
      hn::BitCast(kF32, BitsOf(parts.fraction + Splat(1)) + BitsOf(parts.power) - BitsOf(Splat(1)));
  const Floats limit = hn::IfThenZeroElse(x < hn::Zero(kF32), x * Splat(kInfinity));
  return hn::IfThenElse(hn::And(x >= Splat(kExpUnderflow), x <= Splat(88.72283F)), y, limit);
}

// x sigmoid(u), for a u that falls faster than x grows.
WEFT_INLINE Floats Gated(Floats x, Floats u) {
  return hn::IfThenZeroElse(u < Splat(kExpUnderflow),
                            x / (ExpOfNonPositive(hn::Neg(u)) + Splat(1)));
}

WEFT_INLINE Floats Sigmoid(Floats x) { return Gated(Splat(1), x); }
WEFT_INLINE Floats Silu(Floats x) { return Gated(x, x); }

// Through exp(-2|x|) - 1, which stays accurate near 0.
WEFT_INLINE Floats Tanh(Floats x) {
  const ExpParts parts = SplitExp(hn::Abs(x) * Splat(-2));
  const Floats m = hn::MulAdd(parts.fraction, parts.power, parts.power - Splat(1));
  return hn::CopySign(hn::IfThenElse(hn::Abs(x) > Splat(10), Splat(1), m / (m + Splat(2))), x);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
WEFT_INLINE Floats GeluTanh(Floats x) {
  constexpr double kSlope = 1.5957691216057308;
  const Floats factor = hn::MulAdd(x * x, Splat(static_cast<float>(kSlope * 0.044715)),
                                   Splat(static_cast<float>(kSlope)));
  return Gated(x, x * factor);
}

WEFT_INLINE Floats Relu(Floats x) { return hn::IfThenZeroElse(x < hn::Zero(kF32), x); }

}  // namespace weft::WEFT_TIER
