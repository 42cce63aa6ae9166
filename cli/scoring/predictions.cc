#include "cli/scoring/predictions.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "src/base/arithmetic.h"
#include "src/base/error.h"
#include "weft.hpp"

namespace weft::cli {

float* Predictions::Resize(size_t rows) {
  logits_.resize(CheckedProduct(rows, vocabulary_));
  probabilities_.resize(logits_.size());
  summaries_.resize(rows);
  return logits_.data();
}

void Predictions::Normalize() {
  const auto softmax = CreateOwned<Operator>(weft_create_softmax, weft_datatype_fp32, 0);
  ThrowIfFailed(
      weft_reshape_softmax(softmax.get(), rows(), vocabulary_, vocabulary_, vocabulary_, pool_));
  ThrowIfFailed(weft_setup_softmax(softmax.get(), logits_.data(), probabilities_.data()));
  ThrowIfFailed(weft_run_operator(softmax.get(), pool_));
  // The best token's probability cannot underflow, so it gives the denominator.
  for (size_t row = 0; row < rows(); ++row) {
    const std::span<const float> logits = Logits(row);
    const size_t best = std::max_element(logits.begin(), logits.end()) - logits.begin();
    const double probability = probabilities_[row * vocabulary_ + best];
    summaries_[row] = {best, logits[best] - std::log(probability)};
  }
}

std::vector<double> Predictions::DivergenceFrom(const Predictions& reference) {
  float* terms = probabilities_.data();
  Combine(weft_binary_subtract, reference.logits_.data(), logits_.data(), terms);
  Combine(weft_binary_multiply, reference.probabilities_.data(), terms, terms);
  std::vector<float> sums(rows());
  const int64_t axis = 1;
  const auto sum =
      CreateOwned<Operator>(weft_create_reduce, weft_datatype_fp32, weft_reduce_sum, 1, &axis, 0);
  const std::array dims = {rows(), vocabulary_};
  ThrowIfFailed(weft_reshape_reduce(sum.get(), dims.size(), dims.data(), pool_));
  ThrowIfFailed(weft_setup_reduce(sum.get(), terms, sums.data()));
  ThrowIfFailed(weft_run_operator(sum.get(), pool_));

  std::vector<double> divergences(rows());
  for (size_t row = 0; row < rows(); ++row) {
    divergences[row] = summaries_[row].log_total - reference.summaries_[row].log_total + sums[row];
  }
  return divergences;
}

void Predictions::Combine(weft_binary_operator function, const float* a, const float* b,
                          float* output) const {
  const std::array dims = {rows(), vocabulary_};
  const auto op = CreateOwned<Operator>(weft_create_binary, weft_datatype_fp32, function, 0);
  ThrowIfFailed(
      weft_reshape_binary(op.get(), dims.size(), dims.data(), dims.size(), dims.data(), pool_));
  ThrowIfFailed(weft_setup_binary(op.get(), a, b, output));
  ThrowIfFailed(weft_run_operator(op.get(), pool_));
}

void Score::Add(const Predictions& predictions, std::span<const int32_t> actual) {
  for (size_t row = 0; row < actual.size(); ++row) {
    surprise -= predictions.LogProbability(row, actual[row]);
  }
  tokens += actual.size();
}

void Score::Compare(Predictions& predictions, const Predictions& reference) {
  for (const double term : predictions.DivergenceFrom(reference)) {
    divergence += term;
    squared_divergence += term * term;
  }
  for (size_t row = 0; row < predictions.rows(); ++row) {
    agreements += predictions.Best(row) == reference.Best(row) ? 1 : 0;
  }
}

double Score::Perplexity() const { return std::exp(surprise / static_cast<double>(tokens)); }

double Score::DivergenceError() const {
  const auto count = static_cast<double>(tokens);
  const double variance = squared_divergence / count - MeanDivergence() * MeanDivergence();
  return std::sqrt(std::max(0.0, variance) / count);
}

}  // namespace weft::cli
