// Chooses the next token from logits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "src/text/sampler_settings.h"
#include "src/text/token.h"

namespace weft {

class Sampler {
 public:
  // Fails, naming the setting, if one is out of range.
  explicit Sampler(const SamplerSettings& settings);

  // A logit of minus infinity bans its token. NaN, plus infinity and a ban on every token fail with
  // weft_status_not_finite. Allocates only for more logits than it has seen. `history` is the text
  // so far, for the penalties; its ids that have no logit are ignored.
  Token Sample(std::span<const float> logits, std::span<const Token> history = {});

 private:
  struct Candidate {
    float logit;
    Token token;
  };

  void ListBlocks(std::span<const float> logits);
  float Logit(Token token) const;
  float& WritableLogit(Token token);
  void Penalize(std::span<const Token> history);
  float FindMaxima();
  Token FindBest(float best) const;
  Candidate FindRanked(size_t rank);
  Candidate SelectCandidate(size_t rank);
  double Weigh(float best, float floor);
  double KeepBetter(Candidate pivot);
  Token Draw(double total);

  SamplerSettings settings_;
  float scale_;             // Turns logits into exponents of two.
  std::mt19937_64 random_;  // The standard fixes its output, unlike a distribution's.
  std::vector<Candidate> candidates_;
  size_t size_ = 0;
  std::vector<const float*> blocks_;  // The caller's logits, or their copies once changed.
  std::vector<float> copies_;
  std::vector<uint32_t> counts_;  // Of each token in the history. All zero between calls.
  std::vector<float> maxima_;     // Of the logits, per block.
  // The blocks that have weights, and for each of them:
  std::vector<uint32_t> weighed_;
  std::vector<float> masses_;   // The sum of its weights.
  std::vector<float> weights_;  // Unscaled probabilities. Stale in a block without mass.
};

}  // namespace weft
