// Finds, for each run of values, the grid of least weighted squared error among those tried.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "src/quantization/extremes.h"

namespace weft {

constexpr size_t kSuperBlockValues = 256;
using SuperBlockCodes = std::array<uint8_t, kSuperBlockValues>;

// Searches all runs of 256 values at once, one per vector lane, so that no loop adds across lanes.
// A grid is the values step * level - offset; signed levels have no offset. The pragmas keep GCC
// from unrolling a loop over lanes before it has vectorized it.
template <size_t kLanes, class Levels>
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
    Survey();
    Forget();
  }

  // Whether the values are finite, and small enough that sums of their squares are too. The limit
  // is beyond every format's reach.
  static bool Accepts(const float* values) {
    const Extremes extremes = FindExtremes<kSuperBlockValues>(values);
    return extremes.min > -1e11F && extremes.max < 1e11F;
  }

  // Each run's extremes, with zero counted among its values.
  const Lanes& min() const { return min_; }
  const Lanes& max() const { return max_; }
  const Grids& best() const { return best_; }
  void Forget() { best_error_.fill(std::numeric_limits<float>::infinity()); }

  // Keeps the grids that beat their lanes' best so far.
  void Try(const Grids& grids) {
    const Lanes inverse = Inverses(grids);
    Lanes error{};
    for (size_t i = 0; i < kDepth; ++i) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const float shifted = Shift(rows_[i][lane], grids.offset[lane]);
        const float level = Levels::NearestLevel(shifted * inverse[lane]);
        const float miss = shifted - grids.step[lane] * level;
        error[lane] += weights_[i][lane] * miss * miss;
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
    Lanes w{};
    Lanes x{};
    Lanes q{};
    Lanes qq{};
    Lanes qx{};
    for (size_t i = 0; i < kDepth; ++i) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const float value = rows_[i][lane];
        const float weight = weights_[i][lane];
        const float level = Levels::NearestLevel(Shift(value, grids.offset[lane]) * inverse[lane]);
        w[lane] += weight;
        x[lane] += weight * value;
        q[lane] += weight * level;
        qq[lane] += weight * level * level;
        qx[lane] += weight * level * value;
      }
    }
    Grids fitted{};
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if constexpr (kHasOffset) {
        const float spread = w[lane] * qq[lane] - q[lane] * q[lane];
        const float slope = (w[lane] * qx[lane] - q[lane] * x[lane]) * InverseOrZero(spread);
        fitted.offset[lane] = std::max((slope * q[lane] - x[lane]) / w[lane], 0.0F);
      }
      const float step = (qx[lane] + fitted.offset[lane] * q[lane]) * InverseOrZero(qq[lane]);
      fitted.step[lane] = kHasOffset ? std::max(step, 0.0F) : step;
    }
    return fitted;
  }

  SuperBlockCodes Codes(const Grids& grids) const {
    const Lanes inverse = Inverses(grids);
    SuperBlockCodes codes;
    for (size_t lane = 0; lane < kLanes; ++lane) {
#pragma GCC unroll 1
      for (size_t i = 0; i < kDepth; ++i) {
        const float shifted = Shift(values_[lane * kDepth + i], grids.offset[lane]);
        codes[lane * kDepth + i] = Levels::NearestCode(shifted * inverse[lane]);
      }
    }
    return codes;
  }

 private:
  static constexpr bool kHasOffset = Levels::kLowest == 0;
  // What a run's largest value weighs more than a zero, which weighs 1.
  static constexpr float kPeakBonus = kHasOffset ? 3 : 16;

  static float Shift(float value, float offset) { return kHasOffset ? value + offset : value; }
  static Lanes Inverses(const Grids& grids) {
    Lanes inverse{};
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) inverse[lane] = InverseOrZero(grids.step[lane]);
    return inverse;
  }

  // Large values weigh more: clipping them lowers the plain error, but harms a model.
  void Survey() {
    for (const Lanes& row : rows_) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) {
        min_[lane] = std::min(min_[lane], row[lane]);
        max_[lane] = std::max(max_[lane], row[lane]);
      }
    }
    Lanes gain{};
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) {
      gain[lane] = InverseOrZero(std::max(max_[lane], -min_[lane]));
    }
    for (size_t i = 0; i < kDepth; ++i) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const float share = rows_[i][lane] * gain[lane];
        weights_[i][lane] = 1 + kPeakBonus * share * share;
      }
    }
  }

  const float* values_;
  std::array<Lanes, kDepth> rows_;
  std::array<Lanes, kDepth> weights_;
  Lanes min_{};
  Lanes max_{};
  Grids best_{};
  Lanes best_error_;
};

}  // namespace weft
