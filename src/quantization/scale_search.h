// Blocks of 256 values before their bits are packed, and how their scales and codes are chosen.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "src/base/float16.h"
#include "src/quantization/grid_search.h"
#include "src/quantization/levels.h"

namespace weft {

// One number for each sub-block: a small integer, its factor, times a shared 16-bit scale.
template <size_t kLanes, class Factors>
struct Multiples {
  using Lanes = std::array<float, kLanes>;

  // Fails unless a finite scale lets the factors reach a magnitude of `reach`.
  bool Cover(float reach) {
    const float unit = reach / Factors::kHighest;
    scale = ToFloat16(unit);
    if (ToFloat(scale) < unit) ++scale.bits;  // Keeps factors in range even where f16 is coarse.
    return IsFinite(scale);
  }

  // The multiples `shift` units further from zero than those nearest to `values`.
  Lanes Near(const Lanes& values, float shift) const {
    const float unit = ToFloat(scale);
    const float inverse = InverseOrZero(unit);
    Lanes near{};
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float outward = std::copysign(1.0F, values[lane]);
      near[lane] = unit * Factors::NearestLevel(values[lane] * inverse + shift * outward);
    }
    return near;
  }

  void Assign(const Lanes& values) {
    const float inverse = InverseOrZero(ToFloat(scale));
    for (size_t lane = 0; lane < kLanes; ++lane) {
      codes[lane] = Factors::NearestCode(values[lane] * inverse);
    }
  }

  float operator[](size_t lane) const { return ToFloat(scale) * Factors::Level(codes[lane]); }

  Float16 scale;
  std::array<uint8_t, kLanes> codes;
};

// Sub-blocks of step * code - offset.
template <size_t kLanes, int kCodeBits, int kFactorBits>
struct OffsetFit {
  using Levels = EvenLevels<0, (1 << kCodeBits) - 1>;
  using Factors = EvenLevels<0, (1 << kFactorBits) - 1>;
  using Search = GridSearch<kLanes, Levels>;

  // Finds each sub-block's best free grid, then the best of the storable grids around it. Fails if
  // a value is not finite, or too large for 16-bit scales.
  bool Find(const float* values) {
    if (!Search::Accepts(values)) return false;
    Search search(values);
    TryFreeGrids(search);
    const typename Search::Grids ideal = search.best();
    if (!steps.Cover(FindExtremes<kLanes>(ideal.step.data()).max) ||
        !offsets.Cover(FindExtremes<kLanes>(ideal.offset.data()).max)) {
      return false;
    }
    search.Forget();
    for (const float step_shift : {0.0F, -1.0F, 1.0F}) {
      for (const float offset_shift : {0.0F, -1.0F, 1.0F}) {
        if (step_shift * offset_shift < 0) continue;  // These move the grid's centre too far.
        search.Try({steps.Near(ideal.step, step_shift), offsets.Near(ideal.offset, offset_shift)});
      }
    }
    steps.Assign(search.best().step);
    offsets.Assign(search.best().offset);
    codes = search.Codes(search.best());
    return true;
  }

  static void TryFreeGrids(Search& search) {
    // How many steps the smallest and the largest value lie outside a starting grid.
    struct Overhang {
      float below;
      float above;
    };
    constexpr std::array<Overhang, 5> kStarts = {
        {{0, 0}, {0.4F, 0.4F}, {0.45F, -0.25F}, {-0.25F, 0.45F}, {-0.25F, -0.25F}}};
    for (const Overhang& start : kStarts) {
      typename Search::Grids grids{};
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const float range = search.max()[lane] - search.min()[lane];
        grids.step[lane] = range / (Levels::kHighest + start.below + start.above);
        grids.offset[lane] = -search.min()[lane] - start.below * grids.step[lane];
      }
      search.Try(search.Refit(grids));
    }
  }

  void Decode(float* __restrict values) const {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float step = steps[lane];
      const float offset = offsets[lane];
#pragma GCC unroll 1  // Unrolled first, it would be vectorized across sub-blocks.
      for (size_t i = lane * Search::kDepth; i < (lane + 1) * Search::kDepth; ++i) {
        values[i] = step * Levels::Level(codes[i]) - offset;
      }
    }
  }

  Multiples<kLanes, Factors> steps;
  Multiples<kLanes, Factors> offsets;
  SuperBlockCodes codes;
};

// The steps that put each run's value of the largest magnitude on `level`.
template <class Search>
typename Search::Lanes StepsWithPeakAt(const Search& search, float level) {
  typename Search::Lanes steps{};
#pragma GCC unroll 1
  for (size_t lane = 0; lane < steps.size(); ++lane) {
    const float min = search.min()[lane];
    const float max = search.max()[lane];
    steps[lane] = (max > -min ? max : min) / level;
  }
  return steps;
}

// Which steps to try: those from `fewer` factors below to `more` factors above the one that puts a
// sub-block's peak on `level`.
struct StepRange {
  int level;
  int fewer;
  int more;
};

// Sub-blocks of step * level, where both are signed.
template <size_t kLanes, class Levels, int kFactorBits>
struct CenteredFit {
  using Factors = EvenLevels<-(1 << (kFactorBits - 1)), (1 << (kFactorBits - 1)) - 1>;
  using Search = GridSearch<kLanes, Levels>;

  // Fails if a value is not finite, or too large for 16-bit scales.
  bool Find(const float* values, std::initializer_list<StepRange> ranges) {
    if (!Search::Accepts(values)) return false;
    Search search(values);
    const Extremes tight = FindExtremes<kLanes>(StepsWithPeakAt(search, Levels::kLowest).data());
    // The widest sub-block can have its peak exactly on a level, and try larger steps too.
    constexpr int kWidestFactor = Factors::kHighest * 31 / 32;
    if (!steps.Cover(std::max(tight.max, -tight.min) * Factors::kHighest / kWidestFactor)) {
      return false;
    }
    for (const StepRange& range : ranges) {
      const typename Search::Lanes centre = StepsWithPeakAt(search, range.level);
      for (int shift = -range.fewer; shift <= range.more; ++shift) {
        search.Try({steps.Near(centre, shift), {}});
      }
    }
    steps.Assign(search.best().step);
    codes = search.Codes(search.best());
    return true;
  }

  void Decode(float* __restrict values) const {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float step = steps[lane];
#pragma GCC unroll 1  // Unrolled first, it would be vectorized across sub-blocks.
      for (size_t i = lane * Search::kDepth; i < (lane + 1) * Search::kDepth; ++i) {
        values[i] = step * Levels::Level(codes[i]);
      }
    }
  }

  Multiples<kLanes, Factors> steps;
  SuperBlockCodes codes;
};

}  // namespace weft
