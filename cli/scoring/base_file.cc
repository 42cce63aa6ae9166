#include "cli/scoring/base_file.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "src/base/arithmetic.h"

namespace weft::cli {
namespace {

template <class T>
void AppendBytes(std::string& bytes, std::span<const T> values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace

std::string EncodeBaseHeader(size_t context, size_t vocabulary, std::span<const int32_t> tokens) {
  std::string bytes = "_logits_";
  for (const size_t size : {context, vocabulary, tokens.size() / context}) {
    const auto field = static_cast<int32_t>(size);
    AppendBytes<int32_t>(bytes, {&field, 1});
  }
  AppendBytes(bytes, tokens);
  return bytes;
}

// A step and a floor, then an even number of codes: log probability = floor + step x code.
std::string EncodeBaseRow(const Predictions& predictions, size_t row) {
  constexpr float kRange = 16;  // The reader ignores log probabilities below -16.
  constexpr float kStep = kRange / std::numeric_limits<uint16_t>::max();
  const std::span<const float> logits = predictions.Logits(row);
  const size_t best = predictions.Best(row);
  std::vector<uint16_t> codes(RoundUp(logits.size(), 2));
  for (size_t token = 0; token < logits.size(); ++token) {
    const float height = std::max(0.0F, logits[token] - logits[best] + kRange);
    codes[token] = static_cast<uint16_t>(std::lrint(height / kStep));
  }
  const std::vector scale = {kStep,
                             static_cast<float>(predictions.LogProbability(row, best) - kRange)};
  std::string bytes;
  AppendBytes<float>(bytes, scale);
  AppendBytes<uint16_t>(bytes, codes);
  return bytes;
}

}  // namespace weft::cli
