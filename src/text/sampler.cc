// Nothing here sorts. Logits are read in blocks, and a block's maximum or mass tells when it can be
// skipped. The arithmetic is the same, lane for lane, on every CPU and with every standard library.
#include "src/text/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>

#include "src/base/arithmetic.h"
#include "src/base/error.h"

namespace weft {
namespace {

constexpr size_t kLanes = 4;
constexpr size_t kBlockSize = 64;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLargest = std::numeric_limits<float>::max();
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

bool HasNan(const float* block) {
  return std::any_of(block, block + kBlockSize, [](float logit) { return std::isnan(logit); });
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
  settings.Check();
}

Token Sampler::Sample(std::span<const float> logits, std::span<const Token> history) {
  Require(!logits.empty() && logits.size() <= std::numeric_limits<Token>::max() - kBlockSize,
          "cannot sample from ", logits.size(), " logits");
  ListBlocks(logits);
  Penalize(history);
  const float best = FindMaxima();
  if (scale_ == kInfinity || settings_.top_p == 0) return FindBest(best);
  const float min_p_floor =
      settings_.min_p > 0 ? best + std::log2(settings_.min_p) / scale_ : -kInfinity;
  // Top-p is a share of all that top-k keeps, so then min-p can skip no block.
  float floor = best + kLeastExponent / scale_;
  if (settings_.top_p == 1) floor = std::max(floor, min_p_floor);
  double total = 0;
  if (settings_.top_k > 0 && settings_.top_k < size_) {
    const Candidate first_dropped = FindRanked(settings_.top_k);
    Weigh(best, std::max(floor, first_dropped.logit));
    total = KeepBetter(first_dropped);
  } else {
    total = Weigh(best, floor);
  }
  const double limit = settings_.top_p * total;
  if (settings_.min_p > 0) total = KeepBetter({min_p_floor, std::numeric_limits<Token>::max()});
  if (total <= limit) return Draw(total);
  // A token is within top-p if those better than it hold less than that share. If they hold more,
  // the next draw is among them alone, which halves the mass on average.
  while (true) {
    const Token token = Draw(total);
    total = KeepBetter({Logit(token), token});
    if (total < limit || total == 0) return token;
  }
}

// The last block is filled up with bans.
void Sampler::ListBlocks(std::span<const float> logits) {
  size_ = logits.size();
  blocks_.resize(DivideRoundUp(size_, kBlockSize));
  copies_.resize(blocks_.size() * kBlockSize);
  const size_t last = blocks_.size() - 1;
  for (size_t block = 0; block < last; ++block) blocks_[block] = &logits[block * kBlockSize];
  float* tail = &copies_[last * kBlockSize];
  std::fill_n(tail, kBlockSize, -kInfinity);
  std::ranges::copy(logits.subspan(last * kBlockSize), tail);
  blocks_[last] = tail;
}

float Sampler::Logit(Token token) const { return blocks_[token / kBlockSize][token % kBlockSize]; }

float& Sampler::WritableLogit(Token token) {
  const size_t block = token / kBlockSize;
  float* copy = &copies_[block * kBlockSize];
  if (blocks_[block] != copy) std::copy_n(std::exchange(blocks_[block], copy), kBlockSize, copy);
  return copies_[token];
}

void Sampler::Penalize(std::span<const Token> history) {
  const float repetition = settings_.repetition_penalty;
  if (repetition == 1 && settings_.presence_penalty == 0 && settings_.frequency_penalty == 0)
    return;
  if (settings_.penalty_window > 0) {
    history = history.last(std::min(history.size(), settings_.penalty_window));
  }
  counts_.resize(size_);
  for (const Token token : history) {
    if (static_cast<size_t>(token) < size_) ++counts_[token];
  }
  for (const Token token : history) {
    if (static_cast<size_t>(token) >= size_ || counts_[token] == 0) continue;
    const double count = std::exchange(counts_[token], 0);
    float& logit = WritableLogit(token);
    if (!std::isfinite(logit)) continue;
    const double scaled = logit > 0 ? double{logit} / repetition : double{logit} * repetition;
    logit = static_cast<float>(std::clamp<double>(
        scaled - settings_.presence_penalty - count * settings_.frequency_penalty, -kLargest,
        kLargest));
  }
}

// Returns the best logit.
float Sampler::FindMaxima() {
  maxima_.resize(blocks_.size());
  float best = -kInfinity;
  Floats sums = {};  // The cheapest way to notice NaN.
  for (size_t block = 0; block < blocks_.size(); ++block) {
    const float* values = blocks_[block];
    Floats maxima = Load(values);
    Floats block_sums = {};
#pragma GCC unroll 4
    for (size_t i = 0; i < kBlockSize; i += 4 * kLanes) {
      const Floats a = Load(values + i);
      const Floats b = Load(values + i + kLanes);
      const Floats c = Load(values + i + 2 * kLanes);
      const Floats d = Load(values + i + 3 * kLanes);
      block_sums += (a + b) + (c + d);
      maxima = Max(maxima, Max(Max(a, b), Max(c, d)));
    }
    sums += block_sums;
    maxima_[block] = std::max({maxima[0], maxima[1], maxima[2], maxima[3]});
    best = std::max(best, maxima_[block]);
  }
  // A sum that overflows and meets a ban is NaN too.
  const bool has_nan = std::isnan(Sum(sums)) && std::ranges::any_of(blocks_, HasNan);
  if (has_nan || std::isinf(best)) Fail(weft_status_not_finite, "the logits are NaN or infinite");
  return best;
}

Token Sampler::FindBest(float best) const {
  auto token =
      static_cast<Token>((std::ranges::find(maxima_, best) - maxima_.begin()) * kBlockSize);
  while (Logit(token) != best) ++token;
  return token;
}

// The token that has `rank` better ones.
Sampler::Candidate Sampler::FindRanked(size_t rank) {
  candidates_.reserve(blocks_.size() * kBlockSize);
  float floor = -kInfinity;
  if (rank < maxima_.size()) {
    // Enough tokens reach the maximum of that rank among groups of blocks.
    candidates_.assign(std::min(maxima_.size(), 4 * rank + 4), {-kInfinity, 0});
    for (size_t first = 0; first < maxima_.size(); first += candidates_.size()) {
      for (size_t i = 0; i < std::min(candidates_.size(), maxima_.size() - first); ++i) {
        candidates_[i].logit = std::max(candidates_[i].logit, maxima_[first + i]);
      }
    }
    floor = SelectCandidate(rank).logit;
  }
  for (size_t block = 0; block < maxima_.size(); ++block) {
    if (maxima_[block] < floor) continue;
    for (size_t i = 0; i < kBlockSize; ++i) {
      const float logit = blocks_[block][i];
      if (logit >= floor)
        candidates_.push_back({logit, static_cast<Token>(block * kBlockSize + i)});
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
double Sampler::Weigh(float best, float floor) {
  weighed_.reserve(blocks_.size());
  weighed_.clear();
  for (uint32_t block = 0; block < blocks_.size(); ++block) {
    if (maxima_[block] >= floor) weighed_.push_back(block);
  }
  masses_.resize(blocks_.size());
  weights_.resize(blocks_.size() * kBlockSize);
  const float scale = scale_;
  double total = 0;
  for (size_t index = 0; index < weighed_.size(); ++index) {
    const float* values = blocks_[weighed_[index]];
    float* weights = &weights_[index * kBlockSize];
    Floats sums = {};
    for (size_t i = 0; i < kBlockSize; i += kLanes) {
      const Floats weight = Exp2((Load(values + i) - best) * scale);
      Store(weight, weights + i);
      sums += weight;
    }
    total += masses_[index] = Sum(sums);
  }
  return total;
}

// Takes the weight from `pivot` and from every worse token, and returns the total that is left.
double Sampler::KeepBetter(Candidate pivot) {
  double total = 0;
  for (size_t index = 0; index < weighed_.size(); ++index) {
    const size_t block = weighed_[index];
    if (maxima_[block] < pivot.logit) masses_[index] = 0;
    if (masses_[index] == 0) continue;
    float* weights = &weights_[index * kBlockSize];
    Integers tokens = Integers{0, 1, 2, 3} + static_cast<Token>(block * kBlockSize);
    Floats sums = {};
    for (size_t i = 0; i < kBlockSize; i += kLanes, tokens += Token{kLanes}) {
      const Floats logit = Load(blocks_[block] + i);
      const Integers is_better =
          (logit > pivot.logit) | ((logit == pivot.logit) & (tokens < pivot.token));
      const Floats weight = Keep(Load(weights + i), is_better);
      Store(weight, weights + i);
      sums += weight;
    }
    total += masses_[index] = Sum(sums);
  }
  return total;
}

Token Sampler::Draw(double total) {
  double target = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  const size_t index = Locate({masses_.data(), weighed_.size()}, target);
  const size_t offset = Locate({&weights_[index * kBlockSize], kBlockSize}, target);
  return static_cast<Token>(weighed_[index] * kBlockSize + offset);
}

}  // namespace weft
