// Nothing here sorts. Logits are read in blocks, and a block's maximum or mass tells when it can be
// skipped. The arithmetic is the same, lane for lane, on every CPU and with every standard library.
#include "src/text/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "src/base/arithmetic.h"
#include "src/base/error.h"

namespace weft {
namespace {

constexpr size_t kLanes = 4;
constexpr size_t kBlockSize = 64;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
// A token less likely than the best by more than this power of two is never chosen.
constexpr float kLeastExponent = -40;

using Floats [[gnu::vector_size(4 * kLanes)]] = float;
using Integers [[gnu::vector_size(4 * kLanes)]] = int32_t;

Floats Load(const float* source) {
  Floats values;
  std::memcpy(&values, source, sizeof values);
  return values;
}
void Store(Floats values, float* target) { std::memcpy(target, &values, sizeof values); }
Floats Max(Floats a, Floats b) { return a > b ? a : b; }
Floats Keep(Floats values, Integers mask) {
  return std::bit_cast<Floats>(std::bit_cast<Integers>(values) & mask);
}
float Sum(Floats values) { return (values[0] + values[1]) + (values[2] + values[3]); }

// 2^x within a relative 4e-6, for x up to 0; zero for x below kLeastExponent.
Floats Exp2(Floats x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const Floats rounded = x + kRounder;
  const Floats f = x - (rounded - kRounder);
  const Floats power =
      1 + f * (0.6931242F + f * (0.24024099F + f * (0.05590642F + f * 0.00958285F)));
  using Bits [[gnu::vector_size(4 * kLanes)]] = uint32_t;
  const Bits scaled = std::bit_cast<Bits>(power) + (std::bit_cast<Bits>(rounded) << 23);
  return Keep(std::bit_cast<Floats>(scaled), x >= kLeastExponent);
}

// Calls `action` with the index and the logits of each block. The last is filled up with bans.
void ForEachBlock(std::span<const float> logits, const auto& action) {
  const size_t whole = logits.size() / kBlockSize;
  for (size_t block = 0; block < whole; ++block) action(block, &logits[block * kBlockSize]);
  if (logits.size() % kBlockSize == 0) return;
  std::array<float, kBlockSize> last{};
  last.fill(-kInfinity);
  std::ranges::copy(logits.subspan(whole * kBlockSize), last.begin());
  action(whole, last.data());
}

// The index at which the running sum of `weights` passes `target`, which is left relative to that
// index. If rounding keeps the sum short, the last index that has weight.
size_t Locate(std::span<const float> weights, double& target) {
  size_t index = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    index = i;
    if (target < weights[i]) break;
    target -= weights[i];
  }
  return index;
}

}  // namespace

Sampler::Sampler(const SamplerSettings& settings)
    : settings_(settings),
      scale_(settings.temperature > 0 ? std::numbers::log2e_v<float> / settings.temperature
                                      : kInfinity),
      random_(settings.seed) {
  Require(settings.temperature >= 0 && settings.temperature < kInfinity,
          "temperature must be finite and at least 0, not ", settings.temperature);
  Require(settings.top_p >= 0 && settings.top_p <= 1, "top-p must be from 0 to 1, not ",
          settings.top_p);
}

Token Sampler::Sample(std::span<const float> logits, std::span<const Token> /*history*/) {
  Require(!logits.empty() && logits.size() <= std::numeric_limits<Token>::max() - kBlockSize,
          "cannot sample from ", logits.size(), " logits");
  const float best = FindMaxima(logits);
  if (scale_ == kInfinity || settings_.top_p == 0) {
    const auto block = std::ranges::find(maxima_, best) - maxima_.begin();
    return static_cast<Token>(
        std::find(logits.begin() + block * ptrdiff_t{kBlockSize}, logits.end(), best) -
        logits.begin());
  }
  double total = 0;
  if (settings_.top_k > 0 && settings_.top_k < logits.size()) {
    const Candidate first_dropped = FindRanked(logits, settings_.top_k);
    Weigh(logits, best, first_dropped.logit);
    total = KeepBetter(logits, first_dropped);
  } else {
    total = Weigh(logits, best, best + kLeastExponent / scale_);
  }
  if (settings_.top_p == 1) return Draw(total);
  // A token is within top-p if those better than it hold less than that share. If they hold more,
  // the next draw is among them alone, which halves the mass on average.
  for (const double limit = settings_.top_p * total;;) {
    const Token token = Draw(total);
    total = KeepBetter(logits, {logits[token], token});
    if (total < limit || total == 0) return token;
  }
}

// Returns the best logit.
float Sampler::FindMaxima(std::span<const float> logits) {
  maxima_.resize(DivideRoundUp(logits.size(), kBlockSize));
  float best = -kInfinity;
  Integers all_valid = ~Integers{};
  ForEachBlock(logits, [&](size_t block, const float* values) {
    Floats maxima = Load(values);
    for (size_t i = 0; i < kBlockSize; i += 2 * kLanes) {
      const Floats low = Load(values + i);
      const Floats high = Load(values + i + kLanes);
      all_valid &= (low < kInfinity) & (high < kInfinity);
      maxima = Max(maxima, Max(low, high));
    }
    maxima_[block] = std::max({maxima[0], maxima[1], maxima[2], maxima[3]});
    best = std::max(best, maxima_[block]);
  });
  if ((all_valid[0] & all_valid[1] & all_valid[2] & all_valid[3]) == 0 || best == -kInfinity) {
    Fail(weft_status_not_finite, "the logits are NaN or infinite");
  }
  return best;
}

// The token that has `rank` better ones.
Sampler::Candidate Sampler::FindRanked(std::span<const float> logits, size_t rank) {
  candidates_.reserve(logits.size());
  float floor = -kInfinity;
  if (rank < maxima_.size()) {  // Enough tokens reach the block maximum of that rank.
    for (const float maximum : maxima_) candidates_.push_back({maximum, 0});
    floor = SelectCandidate(rank).logit;
  }
  for (size_t block = 0; block < maxima_.size(); ++block) {
    if (maxima_[block] < floor) continue;
    for (size_t i = block * kBlockSize; i < std::min((block + 1) * kBlockSize, logits.size());
         ++i) {
      if (logits[i] >= floor) candidates_.push_back({logits[i], static_cast<Token>(i)});
    }
  }
  return SelectCandidate(rank);
}

// Uses up the candidates.
Sampler::Candidate Sampler::SelectCandidate(size_t rank) {
  const auto ranked = candidates_.begin() + static_cast<ptrdiff_t>(rank);
  std::nth_element(candidates_.begin(), ranked, candidates_.end(), [](Candidate a, Candidate b) {
    return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
  });
  const Candidate selected = *ranked;
  candidates_.clear();
  return selected;
}

// Gives weights to the blocks that reach `floor`, and returns their total.
double Sampler::Weigh(std::span<const float> logits, float best, float floor) {
  masses_.assign(maxima_.size(), 0);
  weights_.resize(maxima_.size() * kBlockSize);
  double total = 0;
  ForEachBlock(logits, [&, scale = scale_](size_t block, const float* values) {
    if (maxima_[block] < floor) return;
    float* weights = &weights_[block * kBlockSize];
    Floats sums = {};
    for (size_t i = 0; i < kBlockSize; i += kLanes) {
      const Floats weight = Exp2((Load(values + i) - best) * scale);
      Store(weight, weights + i);
      sums += weight;
    }
    total += masses_[block] = Sum(sums);
  });
  return total;
}

// Takes the weight from `pivot` and from every worse token, and returns the total that is left.
double Sampler::KeepBetter(std::span<const float> logits, Candidate pivot) {
  double total = 0;
  ForEachBlock(logits, [&](size_t block, const float* values) {
    if (maxima_[block] < pivot.logit) masses_[block] = 0;
    if (masses_[block] == 0) return;
    float* weights = &weights_[block * kBlockSize];
    Integers tokens = Integers{0, 1, 2, 3} + static_cast<Token>(block * kBlockSize);
    Floats sums = {};
    for (size_t i = 0; i < kBlockSize; i += kLanes, tokens += Token{kLanes}) {
      const Floats logit = Load(values + i);
      const Integers is_better =
          (logit > pivot.logit) | ((logit == pivot.logit) & (tokens < pivot.token));
      const Floats weight = Keep(Load(weights + i), is_better);
      Store(weight, weights + i);
      sums += weight;
    }
    total += masses_[block] = Sum(sums);
  });
  return total;
}

Token Sampler::Draw(double total) {
  double target = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  const size_t first = Locate(masses_, target) * kBlockSize;
  return static_cast<Token>(first + Locate({&weights_[first], kBlockSize}, target));
}

}  // namespace weft
