#include "src/text/sampler.h"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "test/text/checks.h"

namespace weft {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Multiples of 1/8 below `range`, so that many are equal.
std::vector<float> RandomLogits(size_t count, uint32_t range) {
  std::mt19937 random(count);
  std::vector<float> logits(count);
  for (float& logit : logits) logit = static_cast<float>(random() % (size_t{8} * range)) / 8;
  return logits;
}

Tokens Draw(const SamplerSettings& settings, const std::vector<float>& logits, size_t count) {
  Sampler sampler(settings);
  Tokens tokens(count);
  for (Token& token : tokens) token = sampler.Sample(logits);
  return tokens;
}

// The definition: sort, cut three times, normalize.
std::vector<double> ExactProbabilities(const SamplerSettings& settings,
                                       const std::vector<float>& logits) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return logits[a] > logits[b]; });
  if (settings.top_k > 0 && settings.top_k < order.size()) order.resize(settings.top_k);
  const auto weight = [&](size_t i) {
    return std::exp(double{logits[i] - logits[order[0]]} / settings.temperature);
  };
  double total = 0;
  for (const size_t i : order) total += weight(i);
  std::vector<double> probabilities(logits.size());
  double kept = 0;
  for (const size_t i : order) {
    if (kept < settings.top_p * total && weight(i) >= settings.min_p)
      kept += probabilities[i] = weight(i);
  }
  for (double& probability : probabilities) probability /= kept;
  return probabilities;
}

void ExpectExactDistribution(const SamplerSettings& settings, const std::vector<float>& logits) {
  SCOPED_TRACE(Concat(logits.size(), " logits, temperature ", settings.temperature, ", top-k ",
                      settings.top_k, ", top-p ", settings.top_p, ", min-p ", settings.min_p));
  constexpr size_t kDraws = 100000;
  std::vector<double> counts(logits.size());
  for (const Token token : Draw(settings, logits, kDraws)) ++counts.at(token);
  const std::vector<double> probabilities = ExactProbabilities(settings, logits);
  for (size_t i = 0; i < logits.size(); ++i) {
    // Five standard deviations, and room for the skew of small counts.
    const double expected = probabilities[i] * kDraws;
    ASSERT_NEAR(counts[i], expected, expected == 0 ? 0 : 5 * std::sqrt(expected) + 3)
        << "token " << i;
  }
}

TEST(Sampler, FollowsTheExactProbabilities) {
  for (const size_t count : {5, 64, 333}) {
    std::vector<float> logits = RandomLogits(count, 8);
    logits[1] = -kInfinity;
    for (const SamplerSettings& settings :
         std::vector<SamplerSettings>{{},
                                      {.temperature = 0.1F},
                                      {.temperature = 3, .top_k = 3},
                                      {.top_k = 40},
                                      {.temperature = 0.7F, .top_p = 0.9F},
                                      {.top_p = 0.2F},
                                      {.temperature = 2, .min_p = 0.3F},
                                      {.top_p = 0.5F, .min_p = 0.3F},
                                      {.top_k = 30, .top_p = 0.99F, .min_p = 0.7F},
                                      {.temperature = 2, .top_k = 20, .top_p = 0.6F}}) {
      ExpectExactDistribution(settings, logits);
    }
  }
}

TEST(Sampler, RanksEqualLogitsByTheirIds) {
  const std::vector<float> logits(200, -3);
  ExpectExactDistribution({.top_k = 2}, logits);
  ExpectExactDistribution({.top_k = 70}, logits);
  ExpectExactDistribution({.top_p = 0.5F}, logits);
}

TEST(Sampler, TopKOfZeroOrAboveTheVocabularyFiltersNothing) {
  const std::vector<float> logits = RandomLogits(100, 2);
  for (const size_t top_k : {size_t{0}, size_t{100}, size_t{101}, SIZE_MAX}) {
    ExpectExactDistribution({.top_k = top_k}, logits);
  }
}

TEST(Sampler, TakesTheBestTokenAtTheLimits) {
  for (const Token best : {0, 63, 64, 998}) {
    std::vector<float> logits = RandomLogits(1000, 2);
    logits[best] = 2;
    for (const SamplerSettings& settings :
         std::vector<SamplerSettings>{{.temperature = 0},
                                      {.temperature = 1e-40F},
                                      {.temperature = 1e-30F},
                                      {.top_k = 1},
                                      {.top_p = 0},
                                      {.top_p = 1e-40F},
                                      {.min_p = 1},
                                      {.temperature = 1e38F, .top_k = 1}}) {
      EXPECT_EQ(Draw(settings, logits, 20), Tokens(20, best));
    }
    logits.back() = 2;
    EXPECT_EQ(Draw({.temperature = 0}, logits, 1), Tokens{best});
  }
}

TEST(Sampler, PenalizesTheHistory) {
  const Tokens history = {5, 70, 199, 70, -1, 200, 3, 70, 130, 199};
  for (const size_t window : {0, 4, 100}) {
    std::vector<float> logits = RandomLogits(200, 4);
    for (float& logit : logits) logit -= 2;
    std::vector<float> changed = logits;
    const auto first = window == 4 ? history.end() - 4 : history.begin();
    for (Token token = 0; token < 200; ++token) {
      const auto count = static_cast<float>(std::count(first, history.end(), token));
      if (count > 0)
        changed[token] = logits[token] * (logits[token] > 0 ? 0.5F : 2) + 3 - count / 4;
    }
    Sampler sampler({.repetition_penalty = 2,
                     .presence_penalty = -3,
                     .frequency_penalty = 0.25F,
                     .penalty_window = window});
    for (const Token expected : Draw({}, changed, 2000))
      ASSERT_EQ(sampler.Sample(logits, history), expected);
  }
}

TEST(Sampler, APenaltyNeitherBansNorLiftsABan) {
  Sampler sampler({.repetition_penalty = 3e38F, .frequency_penalty = 3e38F});
  EXPECT_EQ(sampler.Sample(std::vector{-kInfinity, -9.0F}, Tokens{0, 1, 1}), 1);
}

TEST(Sampler, CopesWithExtremeLogits) {
  EXPECT_EQ(Draw({.top_p = 0.9F}, {-3e38F, 3e38F, 0, -kInfinity}, 20), Tokens(20, 1));
  EXPECT_EQ(Draw({.top_k = 2}, {-kInfinity, -kInfinity, -1e30F}, 20), Tokens(20, 2));
}

// Among 256 equal logits, the token is the top byte of the generator's output. The C++ standard
// gives its 10000th output for the seed 5489.
TEST(Sampler, DependsOnTheSeedAlone) {
  const std::vector<float> logits(256);
  EXPECT_EQ(Draw({.seed = 5489}, logits, 10000).back(), 9981545732273789042U >> 56);
  EXPECT_NE(Draw({.seed = 1}, logits, 20), Draw({.seed = 2}, logits, 20));
}

TEST(Sampler, HoldsNoMoreMemoryAfterTheFirstToken) {
  const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  std::vector<float> peaked(5000);
  std::iota(peaked.begin(), peaked.end(), 0);
  const std::vector<float> flat(peaked.size());
  Sampler sampler({.top_k = 2, .top_p = 0.9F});
  sampler.Sample(peaked);
  const size_t before = allocated();
  sampler.Sample(flat);
  EXPECT_EQ(allocated(), before);
}

TEST(Sampler, NamesASettingOutOfRange) {
  for (const float bad : {kNan, -1.0F, kInfinity}) {
    ExpectFailure([&] { Sampler({.temperature = bad}); }, weft_status_invalid_parameter,
                  "temperature");
    ExpectFailure([&] { Sampler({.top_p = bad}); }, weft_status_invalid_parameter, "top-p");
    ExpectFailure([&] { Sampler({.min_p = bad}); }, weft_status_invalid_parameter, "min-p");
    ExpectFailure([&] { Sampler({.repetition_penalty = bad}); }, weft_status_invalid_parameter,
                  "repetition");
  }
  for (const float bad : {kNan, kInfinity}) {
    ExpectFailure([&] { Sampler({.presence_penalty = bad}); }, weft_status_invalid_parameter,
                  "presence");
    ExpectFailure([&] { Sampler({.frequency_penalty = bad}); }, weft_status_invalid_parameter,
                  "frequency");
  }
}

TEST(Sampler, RefusesLogitsThatGiveNoDistribution) {
  for (const float bad : {kNan, kInfinity}) {
    for (size_t place = 0; place < 70; ++place) {
      std::vector<float> logits(70);
      logits[place] = bad;
      ExpectFailure([&] { Draw({.temperature = 0}, logits, 1); }, weft_status_not_finite, "logits");
    }
  }
  ExpectFailure([] { Draw({}, {-kInfinity}, 1); }, weft_status_not_finite, "logits");
  ExpectFailure([] { Draw({}, {}, 1); }, weft_status_invalid_parameter, "0 logits");
}

}  // namespace
}  // namespace weft
