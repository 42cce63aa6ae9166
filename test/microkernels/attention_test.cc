#include "src/microkernels/attention.h"

#include <algorithm>
#include <cmath>

#include "src/base/error.h"
#include "src/quantization/format.h"
#include "test/microkernels/tier_test.h"

namespace weft {
namespace {

using reference::Doubles;

constexpr weft_datatype kInt8 = weft_datatype_int8;
constexpr weft_datatype kFloatTypes[] = {weft_datatype_fp32, weft_datatype_fp16};

struct CacheKind {
  weft_datatype type;
  float scale = 0;
};
constexpr CacheKind kCaches[] = {
    {weft_datatype_fp32}, {weft_datatype_fp16}, {kInt8}, {kInt8, 0.01F}};

// Query heads over one KV head. The queries belong to the last positions.
struct Problem {
  weft_attention_params params;
  std::vector<float> queries, keys, values, sinks;

  size_t positions() const { return keys.size() / params.head_size; }
  size_t rows() const { return queries.size() / params.head_size; }
  // Row `row` sees the keys [Begin(row), End(row)).
  size_t End(size_t row) const { return positions() - (rows() - 1 - row) / params.heads; }
  size_t Begin(size_t row) const {
    return params.window == 0 ? 0 : End(row) - std::min(End(row), params.window);
  }

  Problem Tokens(size_t first, size_t count) const {
    const size_t width = params.heads * params.head_size;
    const size_t cached = End((first + count - 1) * params.heads) * params.head_size;
    return {params, Slice(queries, first * width, count * width), Slice(keys, 0, cached),
            Slice(values, 0, cached), sinks};
  }
};

struct SumsBuffers {
  Guarded<float> maxima, totals, outputs;
  size_t stride;

  SoftmaxSums view() const { return {maxima.data(), totals.data(), {outputs.data(), stride}}; }
};

class Attention : public TierTest {
 protected:
  Problem RandomProblem(CacheKind cache, weft_attention_params params, size_t tokens,
                        size_t positions) {
    params.kv_heads = 1;
    params.cache_type = cache.type;
    params.cache_scale = cache.scale;
    params.scale = 1 / std::sqrt(static_cast<float>(params.head_size));
    return {params, random.Floats(tokens * params.heads * params.head_size, -4, 4),
            reference::AvoidCacheTies(params, random.Floats(positions * params.head_size)),
            reference::AvoidCacheTies(params, random.Floats(positions * params.head_size))};
  }

  static const AttentionKernels::Cache& CacheOf(weft_datatype type) {
    if (type == kInt8) return kernels().attention.int8;
    return type == weft_datatype_fp16 ? kernels().attention.f16 : kernels().attention.f32;
  }

  static Guarded<std::byte> BlankPage(weft_datatype type, size_t head_size) {
    const size_t count = (head_size + PaddedHeadSize(head_size)) * kTileKeys;
    return Blank<std::byte>(type == kInt8 ? count + 2 * kTileKeys * sizeof(float)
                                          : GetFormat(type).Bytes(count));
  }

  // Positions that no query sees stay NaN.
  static std::vector<Guarded<std::byte>> FillPages(const Problem& problem) {
    const size_t size = problem.params.head_size;
    const Guarded<float> keys = Copy(problem.keys);
    const Guarded<float> values = Copy(problem.values);
    std::vector<Guarded<std::byte>> pages;
    for (size_t at = 0; at < problem.positions(); ++at) {
      if (at % kTileKeys == 0) pages.push_back(BlankPage(problem.params.cache_type, size));
      if (at < problem.Begin(0)) continue;
      CacheOf(problem.params.cache_type)
          .append(size, problem.params.cache_scale, &keys[at * size], &values[at * size],
                  at % kTileKeys, pages.back().data());
    }
    return pages;
  }

  static SumsBuffers BlankSums(size_t rows, size_t head_size) {
    const size_t padded = PaddedHeadSize(head_size);
    return {Blank(rows), Blank(rows), Blank(rows * padded), padded};
  }

  static void AddTile(const Problem& problem, const std::vector<Guarded<std::byte>>& pages,
                      size_t tile, SoftmaxSums running) {
    const weft_attention_params& params = problem.params;
    const size_t first_key = tile * kTileKeys;
    size_t first_row = 0;
    std::vector<KeyRange> ranges;
    for (size_t row = 0; row < problem.rows(); ++row) {
      const auto within = [&](size_t key) {
        return static_cast<uint32_t>(std::clamp(key, first_key, first_key + kTileKeys) - first_key);
      };
      const KeyRange range = {within(problem.Begin(row)), within(problem.End(row))};
      if (range.end == 0) ++first_row;
      if (range.begin < range.end) ranges.push_back(range);
    }
    if (ranges.empty()) return;

    const size_t rows = ranges.size();
    const size_t size = params.head_size;
    const Guarded<float> queries =
        Strided(Slice(problem.queries, first_row * size, rows * size), size, size + 1);
    const SumsBuffers sums = BlankSums(rows, size);
    CacheOf(params.cache_type)
        .attend({.rows = rows,
                 .head_size = size,
                 .scale = params.scale,
                 .soft_cap = params.soft_cap,
                 .queries = {queries.data(), size + 1},
                 .ranges = Copy(ranges).data(),
                 .page = pages[tile].data(),
                 .next_pages = {pages.back().data(), pages.back().data()},
                 .scores = Blank(rows * kTileKeys).data()},
                sums.view());
    kernels().attention.merge(rows, size, sums.view(), running.From(first_row));
  }

  static std::vector<float> Attend(const Problem& problem) {
    const size_t rows = problem.rows();
    const size_t size = problem.params.head_size;
    const SumsBuffers running = BlankSums(rows, size);
    const bool has_sinks = !problem.sinks.empty();
    for (size_t row = 0; row < rows; ++row) {
      running.maxima[row] = has_sinks ? problem.sinks[row % problem.params.heads] : -kInfinity;
      running.totals[row] = has_sinks ? 1 : 0;
    }
    std::fill(running.outputs.begin(), running.outputs.end(), 0);

    const std::vector<Guarded<std::byte>> pages = FillPages(problem);
    for (size_t tile = 0; tile < pages.size(); ++tile)
      AddTile(problem, pages, tile, running.view());
    const Guarded<float> output = Blank(rows * (size + 1) - 1);
    kernels().attention.normalize(rows, size, running.view(), {output.data(), size + 1});
    return Dense(output, size, size + 1);
  }

  // By default, for values within 1 and scores within about 4, whose roundings exp passes on.
  static void ExpectRight(const Problem& problem, double tolerance = 16 * kRounding) {
    const weft_attention_params& params = problem.params;
    EXPECT_TRUE(AllNear(
        Attend(problem),
        reference::Attention(params, problem.queries, problem.keys, problem.values, problem.sinks),
        tolerance))
        << Concat(params.cache_type, ", head size ", params.head_size, ", ", problem.rows(),
                  " rows, ", problem.positions(), " positions, window ", params.window);
  }

  // Appends `numbers`, a whole number of pages of them, as both keys and values. Expects the pages
  // to hold `expected` in the layout that kernels.h states.
  static void ExpectCached(weft_datatype type, size_t size, const std::vector<float>& numbers,
                           const std::vector<float>& expected) {
    const size_t padded = PaddedHeadSize(size);
    for (size_t first = 0; first < numbers.size(); first += size * kTileKeys) {
      const Guarded<std::byte> page = BlankPage(type, size);
      Doubles layout((size + padded) * kTileKeys, 0);
      for (size_t position = 0; position < kTileKeys; ++position) {
        const size_t at = first + position * size;
        CacheOf(type).append(size, 0, &numbers[at], &numbers[at], position, page.data());
        for (size_t i = 0; i < size; ++i) {
          layout[i * kTileKeys + position] = expected[at + i];
          layout[size * kTileKeys + position * padded + i] = expected[at + i];
        }
      }
      ASSERT_TRUE(AllNear(DecodeMatrix(type, {page.begin(), page.end()}).values, layout, 0));
    }
  }

  // The keys, then the values, that the first page of an int8 cache stands for, by position.
  static std::vector<float> DecodeInt8Page(const Problem& problem) {
    const std::vector<Guarded<std::byte>> pages = FillPages(problem);
    const size_t size = problem.params.head_size;
    const size_t padded = PaddedHeadSize(size);
    const auto* keys = reinterpret_cast<const int8_t*>(pages[0].data());
    const int8_t* values = keys + size * kTileKeys;
    const auto* scales = reinterpret_cast<const float*>(values + kTileKeys * padded);
    const size_t count = problem.keys.size();
    std::vector<float> decoded(2 * count);
    for (size_t at = 0; at < problem.positions(); ++at) {
      for (size_t i = 0; i < size; ++i) {
        decoded[at * size + i] = keys[i * kTileKeys + at] * scales[at];
        decoded[count + at * size + i] = values[at * padded + i] * scales[kTileKeys + at];
      }
      for (size_t i = size; i < padded; ++i) EXPECT_EQ(values[at * padded + i], 0);
    }
    return decoded;
  }
};
WEFT_ON_TIERS(Attention, Tiers());

TEST_P(Attention, PagesHaveOneLayoutOnEveryTier) {
  for (const weft_datatype type : kFloatTypes) {
    for (const size_t size : RowLengths()) {
      const std::vector<float> numbers = random.Weights(type, kTileKeys, size).values;
      ExpectCached(type, size, numbers, numbers);
    }
  }
}

TEST_P(Attention, CacheRoundsToNearestEvenAndMarksWhatItCannotHold) {
  std::vector<float> numbers;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const auto value = static_cast<float>(reference::Float16Value(bits));
    const auto tie = std::abs(value) == 65504
                         ? std::copysign(65520.0F, value)
                         : static_cast<float>((value + reference::Float16Value(bits + 1)) / 2);
    numbers.insert(numbers.end(), {value, std::nextafter(tie, 0.0F), tie,
                                   std::nextafter(tie, std::copysign(kInfinity, tie))});
  }
  for (const weft_datatype type : kFloatTypes) {
    auto expected = type == weft_datatype_fp16 ? reference::RoundToFloat16(numbers) : numbers;
    std::replace_if(
        expected.begin(), expected.end(), [](float x) { return std::isinf(x); }, kNan);
    ExpectCached(type, 64, numbers, expected);
  }
}

TEST_P(Attention, Int8PagesHaveOneLayoutOnEveryTier) {
  for (const float scale : {0.0F, 0.01F}) {
    for (const size_t size : RowLengths()) {
      const Problem problem =
          RandomProblem({kInt8, scale}, {.heads = 1, .head_size = size}, 1, kTileKeys);
      std::vector<float> both = problem.keys;
      both.insert(both.end(), problem.values.begin(), problem.values.end());
      ASSERT_TRUE(AllNear(DecodeInt8Page(problem), reference::AsCached(problem.params, both), 0,
                          3 * kRounding));
    }
  }
}

TEST_P(Attention, FixedScaleRoundsToNearestEvenWithin127Steps) {
  Problem problem = RandomProblem({kInt8, 0.25F}, {.heads = 1, .head_size = 1}, 1, 1);
  problem.keys = {0.125F, 0.375F, -0.625F, 31.87F, -31.87F, 31.875F, -32, kInfinity, kNan};
  problem.values = problem.keys;
  const Doubles half = {0, 0.5, -0.5, 31.75, -31.75, kNan, kNan, kNan, kNan};
  const std::vector<float> decoded = DecodeInt8Page(problem);
  EXPECT_TRUE(AllNear(Slice(decoded, 0, half.size()), half, 0));
  EXPECT_TRUE(AllNear(Slice(decoded, half.size(), half.size()), half, 0));
}

TEST_P(Attention, FittedScalesFollowHeadsOfAnySize) {
  constexpr size_t kSize = 20;
  for (const float magnitude : {0.0F, 1e-37F, 1e-20F, 1e20F, 3e38F}) {
    Problem problem = RandomProblem({kInt8}, {.heads = 1, .head_size = kSize}, 1, 1);
    for (float& value : problem.values) value *= magnitude;
    // Half a step; but a head too small for a normal scale may become zeros.
    const double tolerance = std::max(magnitude / 254.0, 127 * kSmallestNormal);
    EXPECT_TRUE(AllNear(Attend(problem), reference::Widen(problem.values), tolerance)) << magnitude;
  }
}

TEST_P(Attention, MatchesTheReferenceAtEveryHeadSize) {
  for (const CacheKind cache : kCaches) {
    for (const size_t size : RowLengths()) {
      ExpectRight(RandomProblem(cache, {.heads = 1, .head_size = size}, 1, 70));
      ExpectRight(RandomProblem(cache, {.heads = 3, .head_size = size}, 9, 70));
    }
  }
}

TEST_P(Attention, MatchesTheReferenceAtEveryRowAndKeyCount) {
  for (const CacheKind cache : kCaches) {
    for (size_t positions = 1; positions <= 2 * kTileKeys + 1; ++positions) {
      const size_t tokens = (positions - 1) % 40 + 1;
      ExpectRight(RandomProblem(cache, {.heads = 1, .head_size = 16}, tokens, positions));
    }
  }
}

TEST_P(Attention, MatchesTheReferenceWithWindowsSinksAndCaps) {
  for (const CacheKind cache : kCaches) {
    for (const size_t window : {0, 1, 2, 17, 63, 64, 65, 128}) {
      for (const float cap : {0.0F, 1.5F, 50.0F}) {
        Problem problem = RandomProblem(
            cache, {.heads = 2, .head_size = 24, .soft_cap = cap, .window = window}, 70, 210);
        ExpectRight(problem);
        problem.sinks = {-1, 3};
        ExpectRight(problem);
      }
    }
  }
}

TEST_P(Attention, GivesTheSameBitsInAnyChunks) {
  constexpr size_t kTokens = 140;
  for (const CacheKind cache : kCaches) {
    for (const size_t window : {0, 37}) {
      const Problem problem =
          RandomProblem(cache, {.heads = 1, .head_size = 40, .window = window}, kTokens, kTokens);
      const std::vector<float> whole = Attend(problem);
      for (const size_t chunk : {1, 7, 70}) {
        for (size_t first = 0; first < kTokens; first += chunk) {
          ASSERT_TRUE(
              SameBits(Attend(problem.Tokens(first, chunk)), Slice(whole, first * 40, chunk * 40)));
        }
      }
    }
  }
}

TEST_P(Attention, WindowCountsTheQuerysOwnPosition) {
  for (const weft_datatype type : kFloatTypes) {
    Problem problem = {{.heads = 1, .head_size = 1, .scale = 1, .window = 128, .cache_type = type},
                       {0},
                       std::vector<float>(129, 0)};
    for (int j = 0; j <= 128; ++j) problem.values.push_back(static_cast<float>(j));
    EXPECT_EQ(Attend(problem)[0], 64.5F);
  }
}

TEST_P(Attention, SinkAddsToTheDenominatorAlone) {
  for (const weft_datatype type : kFloatTypes) {
    const auto output = [&](float sink) {
      return Attend(
          {{.heads = 1, .head_size = 1, .scale = 1, .cache_type = type}, {0}, {0}, {1}, {sink}})[0];
    };
    EXPECT_EQ(output(0), 0.5F);
    EXPECT_EQ(output(-kInfinity), 1);
    EXPECT_EQ(output(1e4F), 0);
  }
}

TEST_P(Attention, SurvivesScoresNear10000) {
  for (const CacheKind cache : kCaches) {
    for (const float query : {35.0F, -35.0F}) {
      // The window hides the whole first tile.
      Problem problem = RandomProblem(cache, {.heads = 1, .head_size = 64, .window = 100}, 8, 200);
      problem.queries.assign(problem.queries.size(), query);
      problem.params.cache_scale *= 30;  // To hold these keys.
      problem.keys = reference::AvoidCacheTies(problem.params,
                                               random.Floats(problem.keys.size(), 35.5F, 35.7F));
      problem.values = reference::AvoidCacheTies(problem.params, problem.values);
      ExpectRight(problem, 1e-2);
    }
  }
}

// Infinite keys would give scores that a soft cap, or a weight of 0, makes look valid.
TEST_P(Attention, NumbersBeyondTheCachesRangeMakeOutputsNan) {
  const std::pair<CacheKind, float> excesses[] = {{{weft_datatype_fp16}, 7e4F},
                                                  {{kInt8, 0.01F}, 1.28F},
                                                  {{kInt8, 0.01F}, 1e30F},
                                                  {{kInt8}, kInfinity},
                                                  {{kInt8}, kNan}};
  for (const auto& [cache, excess] : excesses) {
    for (const float cap : {0.0F, 30.0F}) {
      for (const float huge : {excess, -excess}) {
        for (const auto operand : {&Problem::keys, &Problem::values}) {
          Problem problem =
              RandomProblem(cache, {.heads = 1, .head_size = 19, .soft_cap = cap}, 1, 150);
          const size_t at = random.Integer(0, problem.keys.size() - 1);
          (problem.*operand)[at] = huge;
          EXPECT_TRUE(std::isnan(Attend(problem)[at % 19])) << Concat(cache.type, ", ", huge);
          problem.params.cache_type = weft_datatype_fp32;
          if (std::isfinite(huge)) {
            EXPECT_TRUE(std::isfinite(Attend(problem)[at % 19]));
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace weft
