// The functions that only elementwise operators need. Subnormal arguments are out of their range.
#pragma once

#include "src/microkernels/math.h"

namespace weft::WEFT_TIER {

// ---- Halves of a vector, in f64 ----

constexpr hn::ScalableTag<double> kF64;
constexpr hn::ScalableTag<uint64_t> kU64;
constexpr hn::Rebind<float, decltype(kF64)> kHalfF32;
using Doubles = hn::Vec<decltype(kF64)>;

constexpr double kWideRoundingBias = 0x1.8p52;
constexpr double kLn2 = 0.6931471805599453;

WEFT_INLINE Doubles Wide(double value) { return hn::Set(kF64, value); }

WEFT_INLINE Floats InDoubles(const auto& function, auto... arguments) {
  const Doubles low = function(hn::PromoteTo(kF64, hn::LowerHalf(kHalfF32, arguments))...);
  const Doubles high = function(hn::PromoteTo(kF64, hn::UpperHalf(kHalfF32, arguments))...);
  return hn::Combine(kF32, hn::DemoteTo(kHalfF32, high), hn::DemoteTo(kHalfF32, low));
}

// Coefficients start with the highest degree.
template <class V, class T, size_t kCount>
WEFT_INLINE V Polynomial(V x, const T (&coefficients)[kCount]) {
  const hn::DFromV<V> tag;
  V sum = hn::Set(tag, coefficients[0]);
  WEFT_UNROLL
  for (size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, hn::Set(tag, coefficients[i]));
  return sum;
}

// ---- Logarithms and powers ----

// x = (1 + fraction) x 2^exponent, with 1 + fraction between the square roots of 1/2 and 2.
struct LogParts {
  Floats fraction;
  Floats exponent;  // For 0, infinity and NaN, the logarithm itself.
};

WEFT_INLINE LogParts SplitLog(Floats magnitude) {
  const Ints bits = hn::BitCast(kI32, magnitude);
  const Ints n = hn::ShiftRight<23>(bits - hn::BitCast(kI32, Splat(0.70710678F)));
  const Floats exponent =
      hn::IfThenElse(magnitude < Splat(kInfinity), hn::ConvertTo(kF32, n), magnitude);
  return {hn::BitCast(kF32, bits - hn::ShiftLeft<23>(n)) - Splat(1),
          hn::IfThenElse(magnitude == Splat(0), Splat(-kInfinity), exponent)};
}

WEFT_INLINE Floats LogOf(LogParts parts) {
  // A near-minimax fit of (log(1 + f) - f) / f^2.
  constexpr float kFit[] = {-0x1.385578p-4F, 0x1.086df6p-3F,  -0x1.0f439ep-3F,
                            0x1.226c9cp-3F,  -0x1.542538p-3F, 0x1.99a422p-3F,
                            -0x1.000434p-2F, 0x1.555550p-2F,  -0x1.fffff8p-2F};
  const Floats f = parts.fraction;
  const Floats small = hn::MulAdd(Polynomial(f, kFit), f * f, parts.exponent * Splat(kLn2Low));
  return hn::MulAdd(parts.exponent, Splat(kLn2High), f + small);
}

WEFT_INLINE Floats Log(Floats x) {
  return hn::IfThenElse(x < Splat(0), Splat(kNan), LogOf(SplitLog(hn::Abs(x))));
}

// max(x, 0) + log(1 + e), where e = exp(-|x|) is never added to 1.
WEFT_INLINE Floats Softplus(Floats x) {
  const Floats e = ExpOfNonPositive(hn::Neg(hn::Abs(x)));
  const auto halved = e > Splat(0.41421356F);
  return Relu(x) + LogOf({hn::IfThenElse(halved, hn::MulAdd(e, Splat(0.5F), Splat(-0.5F)), e),
                          hn::IfThenElseZero(halved, Splat(1))});
}

// In f64, since exp magnifies the logarithm's error up to 88 times.
WEFT_INLINE Doubles PowerOf(Doubles fraction, Doubles exponent, Doubles power) {
  constexpr double kLogSeries[] = {2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2};
  constexpr double kExpSeries[] = {1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24,
                                   1.0 / 6,     1.0 / 2,    1,         1};
  const Doubles s = fraction / (fraction + Wide(2));
  Doubles y = power * hn::MulAdd(s, Polynomial(s * s, kLogSeries), exponent * Wide(kLn2));
  y = hn::IfThenElse(hn::Abs(y) > Wide(200), hn::CopySign(Wide(200), y), y);
  const Doubles biased = hn::MulAdd(y, Wide(1 / kLn2), Wide(kWideRoundingBias + 1023));
  const Doubles r = hn::NegMulAdd(biased - Wide(kWideRoundingBias + 1023), Wide(kLn2), y);
  return Polynomial(r, kExpSeries) *
         hn::BitCast(kF64, hn::ShiftLeft<52>(hn::BitCast(kU64, biased)));
}

WEFT_INLINE Floats Pow(Floats a, Floats b) {
  const LogParts parts = SplitLog(hn::Abs(a));
  const Floats size =
      InDoubles([](auto... halves) WEFT_INLINE_LAMBDA { return PowerOf(halves...); },
                parts.fraction, parts.exponent, b);
  const auto whole = hn::Floor(b) == b;
  const auto odd = hn::AndNot(hn::Floor(b * Splat(0.5F)) == b * Splat(0.5F), whole);
  const auto complex = hn::AndNot(whole, hn::And(Splat(-kInfinity) < a, a < Splat(0)));
  const auto one = hn::Or(hn::Or(b == Splat(0), a == Splat(1)), hn::And(a == Splat(-1), whole));
  const Floats y = hn::IfThenElse(one, Splat(1), hn::IfThenElse(complex, Splat(kNan), size));
  return hn::IfThenElse(odd, hn::CopySign(y, a), y);
}

// ---- GELU ----

// max(x, 0) - a Q(a), where a = |x| and Q is the tail of the normal distribution.
WEFT_INLINE Floats Gelu(Floats x) {
  // A near-minimax fit of log Q up to kEnd, weighted by its effect on the result.
  constexpr float kEnd = 6.5F;
  constexpr float kFit[] = {0x1.0d04aep-23F,  -0x1.9701ccp-19F, 0x1.e66040p-16F, -0x1.f3473cp-14F,
                            -0x1.2ad2f0p-13F, 0x1.465332p-8F,   -0x1.2aaa3ep-5F, -0x1.45e8bcp-2F,
                            -0x1.988500p-1F,  -0x1.62e42cp-1F};
  const Floats a = hn::Abs(x);
  return Relu(x) - hn::IfThenElseZero(a < Splat(kEnd), a * ExpOfNonPositive(Polynomial(a, kFit)));
}

// ---- Sine and cosine ----

// 1 / pi in pieces, so short that their products with a float are exact.
constexpr double kInversePi[] = {0x1.45f306cp-2,   0x1.c9c882ap-30, 0x1.4fe13a8p-60, 0x1.f47d4dp-87,
                                 0x1.bb81b6cp-114, 0x1.4acc9ep-144, 0x1.0e4107cp-171};

// The angle within pi / 2 of 0 that has the sine of pi (coarse + fine).
WEFT_INLINE Doubles FoldAngle(Doubles coarse, Doubles fine) {
  const Doubles biased = coarse + Wide(kWideRoundingBias);
  const Doubles sign = hn::BitCast(kF64, hn::ShiftLeft<63>(hn::BitCast(kU64, biased)));
  return ((coarse - (biased - Wide(kWideRoundingBias)) + fine) * Wide(3.141592653589793)) ^ sign;
}

// Drops whole turns from each piece's product, so that no digit is lost at any size.
[[gnu::noinline]] inline Floats ReduceLargeAngle(Floats angle, double half_turns) {
  return InDoubles(
      [=](Doubles x) WEFT_INLINE_LAMBDA {
        Doubles coarse = Wide(half_turns);
        Doubles fine = Wide(0);
        for (const double piece : kInversePi) {
          const Doubles product = x * Wide(piece);
          const Doubles rounded = hn::Round(product * Wide(0x1p20)) * Wide(0x1p-20);
          coarse += rounded - hn::Round(rounded * Wide(0.5)) * Wide(2);
          fine += product - rounded;
        }
        return FoldAngle(coarse, fine);
      },
      angle);
}

// sin(angle + pi x half_turns).
WEFT_INLINE Floats ShiftedSine(Floats angle, double half_turns) {
  Floats r = InDoubles(
      [=](Doubles x) WEFT_INLINE_LAMBDA {
        return FoldAngle(hn::MulAdd(x, Wide(kInversePi[0]), Wide(half_turns)),
                         x * Wide(kInversePi[1] + kInversePi[2]));
      },
      angle);
  const auto large = hn::Abs(angle) > Splat(0x1p20F);
  if (!hn::AllFalse(kF32, large)) r = hn::IfThenElse(large, ReduceLargeAngle(angle, half_turns), r);
  // A near-minimax fit of (sin r - r) / r^3.
  constexpr float kFit[] = {-0x1.b66f40p-26F, 0x1.72d012p-19F, -0x1.a023d4p-13F, 0x1.111136p-7F,
                            -0x1.555556p-3F};
  return hn::MulAdd(Polynomial(r * r, kFit) * (r * r), r, r);
}

WEFT_INLINE Floats Sine(Floats x) { return ShiftedSine(x, 0); }
WEFT_INLINE Floats Cosine(Floats x) { return ShiftedSine(x, 0.5); }

}  // namespace weft::WEFT_TIER
