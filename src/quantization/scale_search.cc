#include "src/quantization/scale_search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>

#include "src/quantization/extremes.h"

namespace weft {
namespace {

// The nearest integer from kLowest to kHighest. Adding kUnitSpacing rounds, and leaves the integer
// in the low bits, where clamping is cheapest.
template <int kLowest, int kHighest>
float RoundWithin(float value) {
  constexpr float kUnitSpacing = 0x1.8p23F;
  constexpr auto kZero = std::bit_cast<int32_t>(kUnitSpacing);
  const auto bits = std::bit_cast<int32_t>(value + kUnitSpacing);
  return std::bit_cast<float>(std::min(std::max(bits, kZero + kLowest), kZero + kHighest)) -
         kUnitSpacing;
}

// Never less than `value`, so that factors stay in range even where f16 is coarse.
Float16 RoundUpToFloat16(float value) {
  Float16 rounded = ToFloat16(value);
  if (ToFloat(rounded) < value) ++rounded.bits;
  return rounded;
}

// Searches all sub-blocks of a block at once, one per vector lane, so that no loop adds across
// lanes. A grid is the values step * code - offset, for codes from kLowest to kHighest. The
// pragmas keep GCC from unrolling a loop over lanes before it has vectorized it.
template <size_t kLanes, int kLowest, int kHighest>
class GridSearch {
 public:
  static constexpr size_t kDepth = kSuperBlockValues / kLanes;
  using Lanes = std::array<float, kLanes>;
  struct Grids {
    Lanes step;
    Lanes offset;
  };

  explicit GridSearch(const float* values) : values_(values) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      for (size_t i = 0; i < kDepth; ++i) rows_[i][lane] = values[lane * kDepth + i];
    }
    Forget();
  }

  const Grids& best() const { return best_; }
  void Forget() { best_error_.fill(std::numeric_limits<float>::infinity()); }

  // Keeps the grids that beat their lanes' best so far.
  void Try(const Grids& grids) {
    const Lanes inverse = Inverses(grids);
    Lanes error{};
    for (const Lanes& row : rows_) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const float shifted = Shift(row[lane], grids.offset[lane]);
        const float miss = shifted - grids.step[lane] * NearestCode(shifted * inverse[lane]);
        error[lane] += miss * miss;
      }
    }
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const bool better = error[lane] < best_error_[lane];
      best_error_[lane] = better ? error[lane] : best_error_[lane];
      best_.step[lane] = better ? grids.step[lane] : best_.step[lane];
      best_.offset[lane] = better ? grids.offset[lane] : best_.offset[lane];
    }
  }

  // The least-squares grids, with no negative offset, for the codes that `grids` give.
  Grids Refit(const Grids& grids) const {
    const Lanes inverse = Inverses(grids);
    Lanes x{};
    Lanes q{};
    Lanes qq{};
    Lanes qx{};
    for (const Lanes& row : rows_) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const float code = NearestCode(Shift(row[lane], grids.offset[lane]) * inverse[lane]);
        x[lane] += row[lane];
        q[lane] += code;
        qq[lane] += code * code;
        qx[lane] += code * row[lane];
      }
    }
    Grids fitted{};
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float spread = kDepth * qq[lane] - q[lane] * q[lane];
      const float slope = (kDepth * qx[lane] - q[lane] * x[lane]) * InverseOrZero(spread);
      fitted.offset[lane] = std::max((slope * q[lane] - x[lane]) / kDepth, 0.0F);
      fitted.step[lane] =
          std::max((qx[lane] + fitted.offset[lane] * q[lane]) * InverseOrZero(qq[lane]), 0.0F);
    }
    return fitted;
  }

  // The codes on the best grids, counted from kLowest.
  void WriteCodes(uint8_t* __restrict codes) const {
    const Lanes inverse = Inverses(best_);
    for (size_t lane = 0; lane < kLanes; ++lane) {
      for (size_t i = 0; i < kDepth; ++i) {
        const float shifted = Shift(values_[lane * kDepth + i], best_.offset[lane]);
        codes[lane * kDepth + i] = static_cast<int>(NearestCode(shifted * inverse[lane])) - kLowest;
      }
    }
  }

 private:
  // Grids with signed codes have no offset.
  static float Shift(float value, float offset) { return kLowest < 0 ? value : value + offset; }
  static float NearestCode(float exact) { return RoundWithin<kLowest, kHighest>(exact); }
  static Lanes Inverses(const Grids& grids) {
    Lanes inverse{};
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) inverse[lane] = InverseOrZero(grids.step[lane]);
    return inverse;
  }

  const float* values_;
  std::array<Lanes, kDepth> rows_;
  Grids best_{};
  Lanes best_error_;
};

// Lane values that are whole multiples of a 16-bit scale.
template <size_t kLanes, int kLowest, int kHighest>
struct Multiples {
  using Lanes = std::array<float, kLanes>;

  // `reach` is the largest magnitude needed.
  explicit Multiples(float reach)
      : scale(RoundUpToFloat16(reach / kHighest)),
        unit(ToFloat(scale)),
        inverse(InverseOrZero(unit)) {}

  // The multiples `shift` units further from zero than those nearest to `values`.
  Lanes Near(const Lanes& values, float shift) const {
    Lanes near{};
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float outward = std::copysign(1.0F, values[lane]);
      near[lane] = unit * RoundWithin<kLowest, kHighest>(values[lane] * inverse + shift * outward);
    }
    return near;
  }

  template <class Factor>
  void WriteFactors(const Lanes& values, std::array<Factor, kLanes>& factors) const {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      factors[lane] = static_cast<Factor>(std::rint(values[lane] * inverse));
    }
  }

  Float16 scale;
  float unit;
  float inverse;
};

// Beyond every format's reach, and small enough that sums of squares stay finite.
bool IsSearchable(Extremes extremes) { return extremes.min > -1e12F && extremes.max < 1e12F; }

}  // namespace

// Finds each sub-block's best free grid, then the best of the storable grids around it.
bool FitWithOffsets(const float* values, OffsetFit& fit) {
  constexpr size_t kLanes = 8;
  using Search = GridSearch<kLanes, 0, 15>;
  std::array<Extremes, kLanes> ranges{};
  for (size_t lane = 0; lane < kLanes; ++lane) {
    ranges[lane] = FindExtremes<Search::kDepth>(values + lane * Search::kDepth);
    if (!IsSearchable(ranges[lane])) return false;
    ranges[lane].min = std::min(ranges[lane].min, 0.0F);
  }

  // How many steps the smallest and the largest value lie outside a starting grid.
  struct Overhang {
    float below;
    float above;
  };
  constexpr std::array<Overhang, 5> kStarts = {
      {{0, 0}, {0.4F, 0.4F}, {0.45F, -0.25F}, {-0.25F, 0.45F}, {-0.25F, -0.25F}}};
  Search search(values);
  for (const Overhang& start : kStarts) {
    Search::Grids grids{};
    for (size_t lane = 0; lane < kLanes; ++lane) {
      grids.step[lane] = (ranges[lane].max - ranges[lane].min) / (15 + start.below + start.above);
      grids.offset[lane] = -ranges[lane].min - start.below * grids.step[lane];
    }
    search.Try(search.Refit(grids));
  }

  const Search::Grids ideal = search.best();
  const Multiples<kLanes, 0, 63> steps(FindExtremes<kLanes>(ideal.step.data()).max);
  const Multiples<kLanes, 0, 63> offsets(FindExtremes<kLanes>(ideal.offset.data()).max);
  if (!IsFinite(steps.scale) || !IsFinite(offsets.scale)) return false;
  search.Forget();
  for (const float step_shift : {0.0F, -1.0F, 1.0F}) {
    for (const float offset_shift : {0.0F, -1.0F, 1.0F}) {
      if (step_shift * offset_shift < 0) continue;  // These move the grid's centre too far.
      search.Try({steps.Near(ideal.step, step_shift), offsets.Near(ideal.offset, offset_shift)});
    }
  }

  fit.scale = steps.scale;
  fit.offset_scale = offsets.scale;
  steps.WriteFactors(search.best().step, fit.factors);
  offsets.WriteFactors(search.best().offset, fit.offset_factors);
  search.WriteCodes(fit.codes.data());
  return true;
}

// Tries the storable steps around the one that gives a sub-block's peak the code -32.
bool FitCentered(const float* values, CenteredFit& fit) {
  constexpr size_t kLanes = 16;
  using Search = GridSearch<kLanes, -32, 31>;
  Search::Lanes tight{};
  float reach = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const float* sub_block = values + lane * Search::kDepth;
    const Extremes extremes = FindExtremes<Search::kDepth>(sub_block);
    if (!IsSearchable(extremes)) return false;
    tight[lane] = FindPeak(sub_block, extremes) / -32;
    reach = std::max(reach, std::abs(tight[lane]));
  }

  constexpr float kHeadroom = 1.04F;  // Lets the widest sub-block try larger steps too.
  const Multiples<kLanes, -128, 127> steps(reach * kHeadroom);
  if (!IsFinite(steps.scale)) return false;
  Search search(values);
  for (const float shift : {0.0F, -1.0F, 1.0F, -2.0F, 2.0F, 3.0F, 4.0F, 5.0F}) {
    search.Try({steps.Near(tight, shift), {}});
  }

  fit.scale = steps.scale;
  steps.WriteFactors(search.best().step, fit.factors);
  search.WriteCodes(fit.codes.data());
  return true;
}

}  // namespace weft
