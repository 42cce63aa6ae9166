// Kernels that reduce along one row: norms, softmax and sum.
#include "src/microkernels/row.h"

#include "src/microkernels/math.h"
#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

// Sums term(index, lanes) over [0, count), in four chains to hide the latency of addition.
WEFT_INLINE float SumTerms(size_t count, const auto& term) {
  constexpr size_t kChains = 4;
  Floats sums[kChains] = {Splat(0), Splat(0), Splat(0), Splat(0)};
  size_t done = 0;
  for (; done + kChains * kLanes <= count; done += kChains * kLanes) {
    WEFT_UNROLL
    for (size_t chain = 0; chain < kChains; ++chain) {
      sums[chain] += term(done + chain * kLanes, Whole{});
    }
  }
  ForEachVector(count - done, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    sums[0] += Padded(term(done + i, lanes), lanes, 0);
  });
  return SumOf((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

float Sum(size_t count, const float* input) {
  return SumTerms(count,
                  [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA { return Load(input + i, lanes); });
}

template <weft_norm kNorm>
void Norm(size_t count, float epsilon, const float* input, const float* scale, const float* bias,
          float* output) {
  const auto size = static_cast<float>(count);
  const Floats mean = Splat(kNorm == weft_norm_layer ? Sum(count, input) / size : 0);
  const auto centred = [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    return kNorm == weft_norm_layer ? Load(input + i, lanes) - mean : Load(input + i, lanes);
  };
  const float squares = SumTerms(count, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    return centred(i, lanes) * centred(i, lanes);
  });
  float divisor = __builtin_sqrtf(kNorm == weft_norm_l2 ? squares : squares / size + epsilon);
  if (kNorm == weft_norm_l2 && divisor < epsilon) divisor = epsilon;

  const Floats factor = Splat(1 / divisor);
  ForEachVector(count, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    Floats y = centred(i, lanes) * factor;
    if (scale != nullptr) y *= Load(scale + i, lanes);
    if (bias != nullptr) y += Load(bias + i, lanes);
    Store(y, output + i, lanes);
  });
}

void Softmax(size_t count, const float* input, float* output) {
  Floats peak = Splat(-kInfinity);
  ForEachVector(count, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    peak = hn::Max(peak, Padded(Load(input + i, lanes), lanes, -kInfinity));
  });
  peak = hn::MaxOfLanes(kF32, peak);
  const float total = SumTerms(count, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats weight = ExpOfNonPositive(Load(input + i, lanes) - peak);
    Store(weight, output + i, lanes);
    return weight;
  });
  const Floats factor = Splat(1 / total);
  ForEachVector(count, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    Store(Load(output + i, lanes) * factor, output + i, lanes);
  });
}

}  // namespace

constexpr RowKernels kRowKernels = {
    .norm = {Norm<weft_norm_layer>, Norm<weft_norm_rms>, Norm<weft_norm_l2>},
    .softmax = Softmax,
    .sum = Sum,
};

}  // namespace weft::WEFT_TIER
