#include "src/microkernels/row.h"

#include "src/microkernels/math.h"
#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

// Each stage runs over several short groups, whose long chains of dependent steps then overlap.
template <weft_norm kNorm>
void Norm(size_t groups, size_t count, float epsilon, const float* input, const float* scale,
          const float* bias, float* output) {
  constexpr size_t kBatch = 16;
  const auto size = static_cast<float>(count);
  for (size_t first = 0; first < groups; first += kBatch) {
    const size_t batch = Least(kBatch, groups - first);
    const InputRows rows = {input + first * count, count};
    float means[kBatch];
    float factors[kBatch];
    for (size_t g = 0; kNorm == weft_norm_layer && g < batch; ++g) {
      means[g] = SumTerms(count, [=](size_t i, auto lanes)
                                     WEFT_INLINE_LAMBDA { return Load(rows[g] + i, lanes); }) /
                 size;
    }
    const auto centred = [&](size_t g) WEFT_INLINE_LAMBDA {
      const Floats mean = Splat(kNorm == weft_norm_layer ? means[g] : 0);
      return [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
        return kNorm == weft_norm_layer ? Load(rows[g] + i, lanes) - mean
                                        : Load(rows[g] + i, lanes);
      };
    };
    for (size_t g = 0; g < batch; ++g) {
      const float squares =
          SumTerms(count, [x = centred(g)](size_t i, auto lanes)
                              WEFT_INLINE_LAMBDA { return x(i, lanes) * x(i, lanes); });
      const float divisor =
          __builtin_sqrtf(kNorm == weft_norm_l2 ? squares : squares / size + epsilon);
      factors[g] = 1 / (kNorm == weft_norm_l2 && divisor < epsilon ? epsilon : divisor);
    }
    for (size_t g = 0; g < batch; ++g) {
      const size_t start = (first + g) * count;
      const Floats factor = Splat(factors[g]);
      ForEachVectorUnrolled(count, [=, x = centred(g)](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
        Floats y = x(i, lanes) * factor;
        if (scale != nullptr) y *= Load(scale + start + i, lanes);
        if (bias != nullptr) y += Load(bias + start + i, lanes);
        Store(y, output + start + i, lanes);
      });
    }
  }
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
  ForEachVectorUnrolled(count, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    Store(Load(output + i, lanes) * factor, output + i, lanes);
  });
}

}  // namespace

constexpr RowKernels kRowKernels = {
    .norm = {Norm<weft_norm_layer>, Norm<weft_norm_rms>, Norm<weft_norm_l2>},
    .softmax = Softmax,
};

}  // namespace weft::WEFT_TIER
