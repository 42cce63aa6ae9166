// A model's distributions over the next token, at a few positions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "weft.h"

namespace weft::cli {

class Predictions {
 public:
  Predictions(size_t vocabulary, pthreadpool_t pool) : vocabulary_(vocabulary), pool_(pool) {}

  // Returns room for the logits. Call Normalize once they are there.
  float* Resize(size_t rows);
  void Normalize();

  size_t rows() const { return summaries_.size(); }
  std::span<const float> Logits(size_t row) const {
    return {logits_.data() + row * vocabulary_, vocabulary_};
  }
  size_t Best(size_t row) const { return summaries_[row].best; }
  double LogProbability(size_t row, size_t token) const {
    return Logits(row)[token] - summaries_[row].log_total;
  }

  // The KL divergence from `reference` in each row.
  std::vector<double> DivergenceFrom(const Predictions& reference);

 private:
  struct Summary {
    size_t best;
    double log_total;  // Of exp(logit) over the row.
  };

  void Combine(weft_binary_operator function, const float* a, const float* b, float* output) const;

  size_t vocabulary_;
  pthreadpool_t pool_;
  std::vector<float> logits_;
  std::vector<float> probabilities_;  // DivergenceFrom overwrites them.
  std::vector<Summary> summaries_;
};

// Sums over the tokens that a model has predicted.
struct Score {
  size_t tokens = 0;
  double surprise = 0;  // In nats.
  double divergence = 0;
  double squared_divergence = 0;
  size_t agreements = 0;

  void Add(const Predictions& predictions, std::span<const int32_t> actual);
  void Compare(Predictions& predictions, const Predictions& reference);

  double Perplexity() const;
  double MeanDivergence() const { return divergence / static_cast<double>(tokens); }
  // The standard error of that mean.
  double DivergenceError() const;
  double Agreement() const { return static_cast<double>(agreements) / static_cast<double>(tokens); }
};

}  // namespace weft::cli
