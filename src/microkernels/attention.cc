// Attention, a tile of 64 keys at a time. A tile's sums depend on no other tile, and a row's on no
// other row.
#include "src/microkernels/attention.h"

#include "src/microkernels/float_tile.h"
#include "src/microkernels/math.h"

namespace weft::WEFT_TIER {
namespace {

constexpr size_t kTileRows = Least(kFloatTileRows, 6);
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

// Vectors [begin, end) of output = a x b. Prefetches as many bytes from `ahead` on as it reads of
// b.
template <size_t kRows, class T>
[[gnu::noinline]] void Multiply(InputRows a, Rows<const T> b, size_t depth, size_t begin,
                                size_t end, OutputRows output, const void* ahead) {
  constexpr size_t kWide = kRows * 4 + 4 <= kVectorRegisters ? 4 : 2;
  Lookahead stream = {static_cast<const std::byte*>(ahead)};
  ForEachTile<kWide, 1>(
      end,
      [&](size_t vector, auto width) WEFT_INLINE_LAMBDA {
        constexpr size_t kBytes = width * kLanes * sizeof(T);
        stream.step = kBytes;
        FloatTile<kRows, width, T>(a, b.From(0, vector * kLanes), depth,
                                   output.From(0, vector * kLanes), false,
                                   [&](const T* /*row*/) WEFT_INLINE_LAMBDA {
                                     if (kRows < kTileRows)
                                       stream.Advance<(kBytes + kLine - 1) / kLine>();
                                   });
      },
      begin);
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
          seen ? tile.scores[row * kTileKeys + key] : 0;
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
                                             SoftmaxSums sums) {
  if (tile.trace != nullptr) Trace(tile, first, rows, 0);
  for (size_t row = first; row < first + rows; ++row) {
    sums.maxima[row] =
        FinishScores(tile.scale, tile.soft_cap, tile.ranges[row], tile.scores + row * kTileKeys);
  }
  for (size_t row = first; row < first + rows; ++row) {
    sums.totals[row] = Exponentiate(sums.maxima[row], tile.scores + row * kTileKeys);
  }
  if (tile.trace != nullptr) Trace(tile, first, rows, 1);
}

template <class T>
void Attend(const AttentionTile& tile, SoftmaxSums sums) {
  const Page<const T> page(reinterpret_cast<const T*>(tile.page), tile.head_size);
  const OutputRows scores = {tile.scores, kTileKeys};
  const Page<const T> next(
      reinterpret_cast<const T*>(tile.next_page != nullptr ? tile.next_page : tile.page),
      tile.head_size);
  const auto attend_rows = [&](size_t row, auto height) {
    const size_t begin = tile.ranges[row].begin;
    const size_t end = tile.ranges[row + height - 1].end;
    Multiply<height>(tile.queries.From(row), page.keys, tile.head_size, begin / kLanes,
                     (end + kLanes - 1) / kLanes, scores.From(row), next.keys.data);
    if constexpr (kHasScales<T>) ScaleColumns(page.key_scales(), height, scores[row]);
    ScoresToProbabilities(tile, row, height, sums);
    if constexpr (kHasScales<T>) ScaleColumns(page.value_scales(), height, scores[row]);
    // Values that no row sees may be NaN, which a probability of 0 would not hide.
    Multiply<height>(scores.From(row, begin), page.values.From(begin), end - begin, 0,
                     page.values.stride / kLanes, sums.outputs.From(row), next.values.data);
  };
  // A full tile has no spare cycles to prefetch in; many rows hide the misses of their first.
  const size_t in_full_tiles = tile.rows > 2 * kTileRows ? tile.rows - tile.rows % kTileRows : 0;
  ForEachTile<kTileRows, 0>(in_full_tiles, attend_rows);
  ForEachTile<Least(kTileRows - 1, 4)>(tile.rows, attend_rows, in_full_tiles);
}

void Merge(size_t rows, size_t head_size, SoftmaxSums tile, SoftmaxSums running) {
  float* const kept_factors = tile.maxima;
  float* const added_factors = tile.totals;
  ForEachVector(rows, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats old_peak = Load(running.maxima + i, lanes);
    const Floats tile_peak = Load(tile.maxima + i, lanes);
    const Floats peak = hn::Max(old_peak, tile_peak);
    const Floats kept = ExpOfNonPositive(old_peak - peak);
    const Floats added = ExpOfNonPositive(tile_peak - peak);
    const Floats total =
        hn::MulAdd(added, Load(tile.totals + i, lanes), kept * Load(running.totals + i, lanes));
    Store(total, running.totals + i, lanes);
    Store(peak, running.maxima + i, lanes);
    Store(kept, kept_factors + i, lanes);
    Store(added, added_factors + i, lanes);
  });
  for (size_t row = 0; row < rows; ++row) {
    const Floats kept = Splat(kept_factors[row]);
    const Floats added = Splat(added_factors[row]);
    for (size_t i = 0; i < head_size; i += kLanes) {
      float* output = running.outputs[row] + i;
      Store(hn::MulAdd(added, Load(tile.outputs[row] + i), kept * Load(output)), output);
    }
  }
}

void Normalize(size_t rows, size_t head_size, SoftmaxSums sums, OutputRows output) {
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
