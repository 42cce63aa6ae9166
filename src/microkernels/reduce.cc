#include "src/microkernels/reduce.h"

#include "src/microkernels/math.h"
#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

float Sum(size_t count, const float* input) {
  return SumTerms(count,
                  [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA { return Load(input + i, lanes); });
}

float Largest(size_t count, const float* input) {
  Floats nans = Splat(0);
  const float peak = MaxOfTerms(count, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats x = Load(input + i, lanes);
    nans |= hn::VecFromMask(kF32, hn::IsNaN(x));
    return x;
  });
  return hn::AllFalse(kF32, hn::MaskFromVec(nans)) ? peak : kNan;
}

WEFT_INLINE size_t Find(size_t count, const float* input, const auto& matches) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto found = matches(Load(input + i));
    if (!hn::AllFalse(kF32, found)) return i + hn::FindFirstTrue(kF32, found);
  }
  if (i == count) return count;
  const auto found = matches(Load(input + i, Part{count - i}));
  return hn::AllFalse(kF32, found) ? count : Least(i + hn::FindFirstTrue(kF32, found), count);
}

size_t FindEqual(size_t count, const float* input, float wanted) {
  return Find(count, input, [=](Floats x) WEFT_INLINE_LAMBDA {
    return hn::Or(x == Splat(wanted), hn::And(hn::IsNaN(x), hn::IsNaN(Splat(wanted))));
  });
}

size_t FindLarger(size_t count, const float* input, float number) {
  return Find(count, input,
              [=](Floats x) WEFT_INLINE_LAMBDA { return hn::Not(x <= Splat(number)); });
}

// Calls body(first row, end row, column, lanes) for bands of rows that are read side by side.
WEFT_INLINE void ForEachBand(size_t rows, size_t columns, const auto& body) {
  constexpr size_t kBandRows = 8;
  for (size_t first = 0; first < rows; first += kBandRows) {
    const size_t end = Least(first + kBandRows, rows);
    ForEachVector(columns,
                  [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA { body(first, end, i, lanes); });
  }
}

template <Floats (*kCombine)(Floats, Floats)>
void FoldColumns(size_t rows, size_t columns, InputRows input, float* results, int32_t* /*indices*/,
                 int32_t /*first_index*/) {
  ForEachBand(rows, columns, [=](size_t row, size_t end, size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    Floats band = Load(input[row] + i, lanes);
    while (++row < end) band = kCombine(band, Load(input[row] + i, lanes));
    Store(kCombine(Load(results + i, lanes), band), results + i, lanes);
  });
}

void ColumnArgmaxima(size_t rows, size_t columns, InputRows input, float* results, int32_t* indices,
                     int32_t first_index) {
  auto* index_bits = reinterpret_cast<float*>(indices);
  ForEachBand(rows, columns, [=](size_t row, size_t end, size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    Floats best = Load(results + i, lanes);
    Floats index = Load(index_bits + i, lanes);
    for (; row < end; ++row) {
      const Floats x = Load(input[row] + i, lanes);
      const auto stays = hn::Or(x <= best, hn::IsNaN(best));
      best = hn::IfThenElse(stays, best, x);
      index = hn::IfThenElse(stays, index, hn::BitCast(kF32, SplatBits(first_index + row)));
    }
    Store(best, results + i, lanes);
    Store(index, index_bits + i, lanes);
  });
}

}  // namespace

constexpr ReduceKernels kReduceKernels = {
    .sum = Sum,
    .maximum = Largest,
    .find_equal = FindEqual,
    .find_larger = FindLarger,
    .column_sums = FoldColumns<Add>,
    .column_maxima = FoldColumns<Maximum>,
    .column_argmaxima = ColumnArgmaxima,
};

}  // namespace weft::WEFT_TIER
