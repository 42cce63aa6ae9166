// Attention, a tile of 64 keys at a time. A tile's sums depend on no other tile, and a row's on no
// other row.
#include "src/microkernels/attention.h"

#include "src/microkernels/float_tile.h"
#include "src/microkernels/math.h"

namespace weft::WEFT_TIER {
namespace {

constexpr size_t kTileRows = Least(kTuning.float_tile_rows, 6);
constexpr size_t kShortTileRows = Least(kTileRows - 1, 4);
constexpr size_t kTileVectors = kTileKeys / kLanes;

template <class T>
constexpr bool kHasScales = sizeof(T) == 1;

template <class T>
struct Page {
  using Scale = std::conditional_t<std::is_const_v<T>, const float, float>;

  Page(T* start, size_t head_size)
      : keys{start, kTileKeys}, values{keys[head_size], PaddedHeadSize(head_size)} {}

  Scale* key_scales() const { return reinterpret_cast<Scale*>(values[kTileKeys]); }
  Scale* value_scales() const { return key_scales() + kTileKeys; }

  Rows<T> keys;    // By channel.
  Rows<T> values;  // By position.
};

// Calls store(index, lanes, vector) with one head in the units of the cache, and returns its scale.
// Infinity could pass for a masked score, so what the cache cannot hold becomes NaN.
template <class T>
WEFT_INLINE float Encode(size_t size, float scale, const float* head, const auto& store) {
  Floats factor = Splat(1);
  if constexpr (kHasScales<T>) {
    Ints magnitudes = hn::Zero(kI32);
    ForEachVector(size, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      magnitudes = WithMagnitude(magnitudes, Load(head + i, lanes));
    });
    const Floats peak = PeakOf(magnitudes);
    factor = scale == 0 ? Int8Factor(peak) : Splat(1 / scale);
    if (scale == 0) scale = hn::GetLane(peak) / 127;
    if (!(hn::GetLane(peak * factor) < 127.5F)) scale = kNan;
  }
  ForEachVector(size, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats x = Load(head + i, lanes) * factor;
    const Floats limit = Splat(std::is_same_v<T, Float16> ? 65520 : kInfinity);
    store(i, lanes, hn::IfThenElse(hn::Abs(x) < limit, x, Splat(kNan)));
  });
  return scale;
}

template <class T>
void Append(size_t head_size, float scale, const float* key, const float* value, size_t position,
            std::byte* bytes) {
  const Page<T> page(reinterpret_cast<T*>(bytes), head_size);
  const float key_scale =
      Encode<T>(head_size, scale, key, [&](size_t i, auto lanes, Floats x) WEFT_INLINE_LAMBDA {
        T channels[kLanes];
        Store(x, channels);
        for (size_t j = 0; j < lanes.count; ++j) page.keys[i + j][position] = channels[j];
      });
  T* row = page.values[position];
  for (size_t i = head_size / kLanes * kLanes; i < page.values.stride; i += kLanes) {
    Store(Splat(0), row + i);
  }
  const float value_scale =
      Encode<T>(head_size, scale, value,
                [&](size_t i, auto /*lanes*/, Floats x) WEFT_INLINE_LAMBDA { Store(x, row + i); });
  if constexpr (kHasScales<T>) {
    page.key_scales()[position] = key_scale;
    page.value_scales()[position] = value_scale;
  }
}

// Fetches the values of the next page and the keys of the one after it, since memory serves two
// distant places a third faster than one.
struct PageLookahead {
  template <size_t kLines>
  WEFT_INLINE void Advance(size_t bytes) {
    values.step = keys.step = bytes;
    values.Advance<kLines>();
    keys.Advance<kLines>();
  }

  Lookahead values;
  Lookahead keys;
};

// Vectors [begin, end) of output = a x b, as one of `passes` over b, which together look as many
// bytes ahead as b has. A full tile has no spare cycles for that.
template <size_t kRows, class T>
[[gnu::noinline]] void Multiply(InputRows a, Rows<const T> b, size_t depth, size_t begin,
                                size_t end, OutputRows output, size_t passes,
                                PageLookahead& lookahead) {
  constexpr size_t kWide = kRows * 4 + 4 <= kVectorRegisters ? 4 : 2;
  PageLookahead ahead = lookahead;  // A copy stays in registers.
  const auto multiply = [&](size_t vector, auto width) WEFT_INLINE_LAMBDA {
    constexpr size_t kBytes = width * kLanes * sizeof(T) / 2;
    constexpr size_t kLines = (kBytes + kLine - 1) / kLine;
    const size_t pace = (kBytes + passes - 1) / passes;
    FloatTile<kRows, width, T>(a, b.From(0, vector * kLanes), depth,
                               output.From(0, vector * kLanes), false,
                               [&](const T* /*row*/) WEFT_INLINE_LAMBDA {
                                 if (kRows < kTileRows) ahead.Advance<kLines>(pace);
                               });
  };
  ForEachTile<kWide, 1>(end, multiply, begin);
  lookahead = ahead;
}

// Multiplies each key's column of `rows` rows by that key's scale.
void ScaleColumns(const float* scales, size_t rows, float* scores) {
  for (size_t i = 0; i < rows * kTileKeys; i += kLanes) {
    Store(Load(scores + i) * Load(scales + i % kTileKeys), scores + i);
  }
}

// Copies what `rows` rows see of their scores to one half of their trace.
void Trace(const AttentionTile& tile, size_t first, size_t rows, size_t half) {
  for (size_t row = first; row < first + rows; ++row) {
    for (size_t key = 0; key < kTileKeys; ++key) {
      const bool seen = key >= tile.ranges[row].begin && key < tile.ranges[row].end;
      tile.trace[(2 * row + half) * kTileKeys + key] =
          seen ? tile.scores[(row - first) * kTileKeys + key] : 0;
    }
  }
}

// Scales, caps and masks one row's scores, and returns their maximum.
WEFT_INLINE float FinishScores(float scale, float soft_cap, KeyRange range, float* scores) {
  Floats finished[kTileVectors];
  const auto update = [&](const auto& function) WEFT_INLINE_LAMBDA {
    WEFT_UNROLL
    for (size_t v = 0; v < kTileVectors; ++v) finished[v] = function(v);
  };
  update([&](size_t v) WEFT_INLINE_LAMBDA { return Load(scores + v * kLanes) * Splat(scale); });
  if (soft_cap != 0) {
    update([&](size_t v) WEFT_INLINE_LAMBDA {
      return Tanh(finished[v] / Splat(soft_cap)) * Splat(soft_cap);
    });
  }
  if (range.end - range.begin < kTileKeys) {
    const Floats begin = Splat(static_cast<float>(range.begin));
    const Floats end = Splat(static_cast<float>(range.end));
    update([&](size_t v) WEFT_INLINE_LAMBDA {
      const Floats key = hn::Iota(kF32, 0) + Splat(static_cast<float>(v * kLanes));
      return hn::IfThenElse(hn::And(key >= begin, key < end), finished[v], Splat(-kInfinity));
    });
  }
  Floats peak = Splat(-kInfinity);
  WEFT_UNROLL
  for (size_t v = 0; v < kTileVectors; ++v) {
    Store(finished[v], scores + v * kLanes);
    peak = hn::Max(peak, finished[v]);
  }
  return hn::GetLane(hn::MaxOfLanes(kF32, peak));
}

// Turns one row's scores into probabilities, and returns their sum.
WEFT_INLINE float Exponentiate(float maximum, float* scores) {
  Floats total = Splat(0);
  WEFT_UNROLL
  for (size_t v = 0; v < kTileVectors; ++v) {
    const Floats probability = ExpOfNonPositive(Load(scores + v * kLanes) - Splat(maximum));
    Store(probability, scores + v * kLanes);
    total += probability;
  }
  return SumOf(total);
}

[[gnu::noinline]] void ScoresToProbabilities(const AttentionTile& tile, size_t first, size_t rows,
                                             const SoftmaxSums& sums) {
  if (tile.trace != nullptr) Trace(tile, first, rows, 0);
  const OutputRows scores = {tile.scores, kTileKeys};
  for (size_t i = 0; i < rows; ++i) {
    sums.maxima[first + i] =
        FinishScores(tile.scale, tile.soft_cap, tile.ranges[first + i], scores[i]);
  }
  for (size_t i = 0; i < rows; ++i) {
    sums.totals[first + i] = Exponentiate(sums.maxima[first + i], scores[i]);
  }
  if (tile.trace != nullptr) Trace(tile, first, rows, 1);
}

template <class T>
void Attend(const AttentionTile& tile, const SoftmaxSums& sums) {
  const Page<const T> page(reinterpret_cast<const T*>(tile.page), tile.head_size);
  const OutputRows scores = {tile.scores, kTileKeys};  // Of the rows at hand, to stay in the cache.
  const size_t key_bytes = tile.head_size * kTileKeys * sizeof(T);
  PageLookahead ahead = {{tile.next_pages[0] + key_bytes}, {tile.next_pages[1]}};
  const size_t full_tiles = tile.rows > 2 * kTileRows ? tile.rows / kTileRows : 0;
  const size_t lines_between = full_tiles == 0 ? 0 : key_bytes / kLine / full_tiles / 2;
  const size_t passes = (tile.rows + kShortTileRows - 1) / kShortTileRows;
  const auto multiply = [&](auto height, InputRows a, Rows<const T> b, size_t depth, size_t begin,
                            size_t end, OutputRows output) WEFT_INLINE_LAMBDA {
    Multiply<height>(a, b, depth, begin, end, output, passes, ahead);
    for (size_t i = 0; i < lines_between; ++i) ahead.Advance<1>(kLine);
  };
  const auto attend_rows = [&](size_t row, auto height) {
    const size_t begin = tile.ranges[row].begin;
    const size_t end = tile.ranges[row + height - 1].end;
    multiply(height, tile.queries.From(row), page.keys, tile.head_size, begin / kLanes,
             (end + kLanes - 1) / kLanes, scores);
    if constexpr (kHasScales<T>) ScaleColumns(page.key_scales(), height, scores.data);
    ScoresToProbabilities(tile, row, height, sums);
    if constexpr (kHasScales<T>) ScaleColumns(page.value_scales(), height, scores.data);
    // Values that no row sees may be NaN, which a probability of 0 would not hide.
    multiply(height, scores.From(0, begin), page.values.From(begin), end - begin, 0,
             page.values.stride / kLanes, sums.outputs.From(row));
  };
  ForEachTile<kTileRows, 0>(full_tiles * kTileRows, attend_rows);
  ForEachTile<kShortTileRows>(tile.rows, attend_rows, full_tiles * kTileRows);
}

void Merge(size_t rows, size_t head_size, const SoftmaxSums& tile, const SoftmaxSums& running) {
  float* const kept_factors = tile.maxima;
  float* const added_factors = tile.totals;
  // The rest goes a row at a time, since decoding has too few to fill a vector.
  ForEachTile<kLanes, 1>(rows, [&](size_t row, auto count) WEFT_INLINE_LAMBDA {
    const auto load = [&](const float* from) WEFT_INLINE_LAMBDA {
      return count == 1 ? Splat(from[row]) : Load(from + row);
    };
    const auto store = [&](Floats v, float* to) WEFT_INLINE_LAMBDA {
      if (count > 1) return Store(v, to + row);
      to[row] = hn::GetLane(v);
    };
    const Floats peak = hn::Max(load(running.maxima), load(tile.maxima));
    const Floats kept = ExpOfNonPositive(load(running.maxima) - peak);
    const Floats added = ExpOfNonPositive(load(tile.maxima) - peak);
    store(peak, running.maxima);
    store(hn::MulAdd(added, load(tile.totals), kept * load(running.totals)), running.totals);
    store(kept, kept_factors);
    store(added, added_factors);
  });
  for (size_t row = 0; row < rows; ++row) {
    const Floats kept = Splat(kept_factors[row]);
    const Floats added = Splat(added_factors[row]);
    const float* addend = tile.outputs[row];
    float* output = running.outputs[row];
    for (size_t i = 0; i < head_size; i += kLanes) {
      Store(hn::MulAdd(added, Load(addend + i), kept * Load(output + i)), output + i);
    }
  }
}

void Normalize(size_t rows, size_t head_size, const SoftmaxSums& sums, OutputRows output) {
  for (size_t row = 0; row < rows; ++row) {
    const Floats factor = Splat(1 / sums.totals[row]);
    ForEachVector(head_size, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      Store(Load(sums.outputs[row] + i) * factor, output[row] + i, lanes);
    });
  }
}

}  // namespace

constexpr AttentionKernels kAttentionKernels = {
    .f32 = {Append<float>, Attend<float>},
    .f16 = {Append<Float16>, Attend<Float16>},
    .int8 = {Append<int8_t>, Attend<int8_t>},
    .merge = Merge,
    .normalize = Normalize,
};

}  // namespace weft::WEFT_TIER
