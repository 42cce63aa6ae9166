#include "cli/check_attention/tolerances.h"

#include <algorithm>
#include <cmath>

#include "src/base/float16.h"

namespace weft::xqa {
namespace {

// Of the sum of the terms' sizes: two f32 sums of 256 terms, in any order.
constexpr double kSummation = 0x1p-15;
// Twice what one rounding to f16 can cost, for normal and for subnormal numbers.
constexpr double kHalfRelative = 0x1p-10;
constexpr double kHalfAbsolute = 0x1p-24;
// A product with an f32 exponential that is this close to a tie of f16 may round either way.
constexpr double kTieMargin = 0x1p-18;

double RoundToHalf(double value) { return ToFloat(ToFloat16(static_cast<float>(value))); }
double HalfTolerance(double value) { return kHalfRelative * std::abs(value) + kHalfAbsolute; }

void AllowForScores(const Dump& ours, size_t tile, size_t row, Dump& tolerances) {
  for (size_t key = 0; key < kTileKeys; ++key) {
    double& score = tolerances[kQk](tile, row, key);
    for (size_t i = 0; i < kHeadSize; ++i) {
      score += kSummation * std::abs(ours[kQ](0, row, i) * ours[kK](0, tile * kTileKeys + key, i));
    }
    tolerances[kTileRowMax](tile, row) = std::max(tolerances[kTileRowMax](tile, row), score);
    tolerances[kX](tile, row, key) = HalfTolerance(ours[kX](tile, row, key));
    tolerances[kTileRowSum](tile, row) += tolerances[kX](tile, row, key);
  }
}

// The factor that takes a tile's x to the largest maximum of the tiles up to `last`.
double Rescaling(const Dump& dump, size_t tile, size_t last, size_t row) {
  double maximum = -INFINITY;
  for (size_t i = 0; i <= last; ++i) maximum = std::max(maximum, dump[kTileRowMax](i, row));
  return std::exp(dump[kTileRowMax](tile, row) - maximum);
}

// The generator rounds each weight to f16 twice. A worst case for that would hide errors of 1%, as
// values cancel, so this works out what the roundings of this very dump do to the sum.
void AllowForAccumulator(const Dump& ours, const Dump& theirs, size_t last, size_t row,
                         Dump& tolerances) {
  std::array<double, kHeadSize> shifts{};
  double* tolerance = &tolerances[kAcc1PerStep](last, row);
  for (size_t tile = 0; tile <= last; ++tile) {
    const double at_its_step = Rescaling(theirs, tile, tile, row);
    const double since = Rescaling(theirs, tile, last, row) / at_its_step;
    for (size_t key = 0; key < kTileKeys; ++key) {
      const double weight = Rescaling(ours, tile, last, row) * ours[kX](tile, row, key);
      const double unrounded = at_its_step * theirs[kX](tile, row, key);
      const double low = since * RoundToHalf(unrounded * (1 - kTieMargin));
      const double high = since * RoundToHalf(unrounded * (1 + kTieMargin));
      for (size_t i = 0; i < kHeadSize; ++i) {
        const double value = ours[kV](0, tile * kTileKeys + key, i);
        shifts[i] += (low - weight) * value;
        tolerance[i] += (high - low + kSummation * weight) * std::abs(value);
      }
    }
  }
  for (size_t i = 0; i < kHeadSize; ++i) tolerance[i] += std::abs(shifts[i]);
}

// The output is a quotient, so it inherits the tolerances of the accumulator and of the sums.
void AllowForOutput(const Dump& ours, double kv_scale, size_t row, Dump& tolerances) {
  constexpr size_t kLast = kTiles - 1;
  double sum = 0;
  double sum_tolerance = 0;
  for (size_t tile = 0; tile < kTiles; ++tile) {
    sum += Rescaling(ours, tile, kLast, row) * ours[kTileRowSum](tile, row);
    sum_tolerance += Rescaling(ours, tile, kLast, row) * tolerances[kTileRowSum](tile, row);
  }
  for (size_t i = 0; i < kHeadSize; ++i) {
    const double output = std::abs(ours[kOut](0, row, i));
    const double inherited =
        kv_scale * tolerances[kAcc1PerStep](kLast, row, i) + output * sum_tolerance;
    tolerances[kOut](0, row, i) = HalfTolerance(output) + inherited / sum;
  }
}

}  // namespace

Dump Tolerances(const Dump& ours, const Dump& theirs, double kv_scale) {
  Dump tolerances;
  for (size_t row = 0; row < kRows; ++row) {
    for (size_t tile = 0; tile < kTiles; ++tile) {
      AllowForScores(ours, tile, row, tolerances);
      AllowForAccumulator(ours, theirs, tile, row, tolerances);
    }
    AllowForOutput(ours, kv_scale, row, tolerances);
  }
  return tolerances;
}

}  // namespace weft::xqa
