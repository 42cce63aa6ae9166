// Attention, a tile of 64 keys at a time. A tile's sums depend on no other tile, and a row's on no
// other row.
#include "src/microkernels/float_tile.h"
#include "src/microkernels/math.h"

namespace weft::WEFT_TIER {
namespace {

constexpr size_t kTileRows = Least(kFloatTileRows, 6);
constexpr size_t kTileVectors = kTileKeys / kLanes;

template <class T>
struct Page {
  Page(T* start, size_t head_size)
      : keys{start, kTileKeys}, values{start + head_size * kTileKeys, PaddedHeadSize(head_size)} {}

  Rows<T> keys;    // By channel.
  Rows<T> values;  // By position.
};

// Infinity could pass for a masked score, so what the cache cannot hold becomes NaN.
template <class T>
WEFT_INLINE Floats InRangeOrNan(Floats x) {
  constexpr float kLimit = sizeof(T) == 2 ? 65520 : kInfinity;
  return hn::IfThenElse(hn::Abs(x) < Splat(kLimit), x, Splat(__builtin_nanf("")));
}

template <class T>
void Append(size_t head_size, const float* key, const float* value, size_t position,
            std::byte* bytes) {
  const Page<T> page(reinterpret_cast<T*>(bytes), head_size);
  for (size_t i = head_size / kLanes * kLanes; i < page.values.stride; i += kLanes) {
    Store(Splat(0), page.values[position] + i);
  }
  ForEachVector(head_size, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    Store(InRangeOrNan<T>(Load(value + i, lanes)), page.values[position] + i);
    T channels[kLanes];
    Store(InRangeOrNan<T>(Load(key + i, lanes)), channels);
    for (size_t lane = 0; lane < lanes.count; ++lane)
      page.keys[i + lane][position] = channels[lane];
  });
}

// Vectors [begin, end) of output = a x b. Prefetches b's counterpart `ahead` bytes further on.
template <size_t kRows, class T>
[[gnu::noinline]] void Multiply(InputRows a, Rows<const T> b, size_t depth, size_t begin,
                                size_t end, OutputRows output, ptrdiff_t ahead) {
  constexpr size_t kWide = kRows * 4 + 4 <= kVectorRegisters ? 4 : 2;
  ForEachTile<kWide, 1>(
      end,
      [&](size_t vector, auto width) WEFT_INLINE_LAMBDA {
        FloatTile<kRows, width, T>(
            a, b.From(0, vector * kLanes), depth, output.From(0, vector * kLanes), false,
            [=](const T* row)
                WEFT_INLINE_LAMBDA { Prefetch(reinterpret_cast<const std::byte*>(row) + ahead); });
      },
      begin);
}

// Scales, caps and masks one row's scores, and returns their maximum.
WEFT_INLINE float FinishScores(const AttentionTile& tile, KeyRange range, float* scores) {
  Floats peak = Splat(-kInfinity);
  const bool masked = range.end - range.begin < kTileKeys;
  WEFT_UNROLL
  for (size_t v = 0; v < kTileVectors; ++v) {
    Floats score = Load(scores + v * kLanes) * Splat(tile.scale);
    if (tile.soft_cap != 0) score = Tanh(score / Splat(tile.soft_cap)) * Splat(tile.soft_cap);
    if (masked) {
      const Floats key = hn::Iota(kF32, v * kLanes);
      const auto seen = hn::And(key >= Splat(static_cast<float>(range.begin)),
                                key < Splat(static_cast<float>(range.end)));
      score = hn::IfThenElse(seen, score, Splat(-kInfinity));
    }
    Store(score, scores + v * kLanes);
    peak = hn::Max(peak, score);
  }
  return hn::GetLane(hn::MaxOfLanes(kF32, peak));
}

// Turns one row's scores into weights, and returns their sum.
WEFT_INLINE float Exponentiate(float maximum, float* scores) {
  Floats total = Splat(0);
  WEFT_UNROLL
  for (size_t v = 0; v < kTileVectors; ++v) {
    const Floats weight = ExpOfNonPositive(Load(scores + v * kLanes) - Splat(maximum));
    Store(weight, scores + v * kLanes);
    total += weight;
  }
  return SumOf(total);
}

[[gnu::noinline]] void ScoresToWeights(const AttentionTile& tile, size_t first, size_t rows,
                                       SoftmaxSums sums) {
  for (size_t row = first; row < first + rows; ++row) {
    sums.maxima[row] = FinishScores(tile, tile.ranges[row], tile.scores + row * kTileKeys);
  }
  for (size_t row = first; row < first + rows; ++row) {
    sums.totals[row] = Exponentiate(sums.maxima[row], tile.scores + row * kTileKeys);
  }
}

template <class T>
void Attend(const AttentionTile& tile, SoftmaxSums sums) {
  const Page<const T> page(reinterpret_cast<const T*>(tile.page), tile.head_size);
  const OutputRows scores = {tile.scores, kTileKeys};
  ForEachTile<kTileRows>(tile.rows, [&](size_t row, auto height) {
    const ptrdiff_t ahead = row == 0 && tile.next_page != nullptr ? tile.next_page - tile.page : 0;
    const size_t begin = tile.ranges[row].begin;
    const size_t end = tile.ranges[row + height - 1].end;
    Multiply<height>(tile.queries.From(row), page.keys, tile.head_size, begin / kLanes,
                     (end + kLanes - 1) / kLanes, scores.From(row), ahead);
    ScoresToWeights(tile, row, height, sums);
    // Values that no row sees may be NaN, which a weight of 0 would not hide.
    Multiply<height>(scores.From(row, begin), page.values.From(begin), end - begin, 0,
                     page.values.stride / kLanes, sums.outputs.From(row), ahead);
  });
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
    .merge = Merge,
    .normalize = Normalize,
};

}  // namespace weft::WEFT_TIER
