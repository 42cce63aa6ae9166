#include "src/microkernels/row.h"

#include "src/microkernels/math.h"
#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

template <weft_norm kNorm>
void Norm(size_t count, float epsilon, const float* input, const float* scale, const float* bias,
          float* output) {
  const auto size = static_cast<float>(count);
  const auto value = [=](size_t i, auto lanes)
                         WEFT_INLINE_LAMBDA { return Load(input + i, lanes); };
  const Floats mean = Splat(kNorm == weft_norm_layer ? SumTerms(count, value) / size : 0);
  const auto centred = [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    return kNorm == weft_norm_layer ? value(i, lanes) - mean : value(i, lanes);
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
  const Floats peak = Splat(MaxOfTerms(
      count, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA { return Load(input + i, lanes); }));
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
};

}  // namespace weft::WEFT_TIER
