// Llama and GPT-2 with random weights, and their f64 references.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "test/models/random_model.h"

namespace weft::test {

// The sizes of both. Llama's heads do not add up to its width.
constexpr size_t kTransformerWidth = 64;
constexpr size_t kTransformerLayers = 2;
constexpr size_t kTransformerHeads = 4;
constexpr size_t kTransformerVocabulary = 70;
constexpr size_t kTransformerContext = 400;

struct RandomLlama {
  static constexpr size_t kKvHeads = 2;
  static constexpr size_t kHeadSize = 24;

  explicit RandomLlama(bool tied = false, bool biases = false);

  // `settings` is more members of config.json, each followed by a comma.
  std::string WriteFolder(const std::string& settings = "", const char* type = "llama") const;
  std::string WriteGguf(std::vector<GgufEntry> settings = {},
                        const std::vector<TestTensor>& more_tensors = {}) const;

  RandomWeights weights;
};

struct LlamaOptions {
  Row frequencies;
  double magnitude = 1;
  size_t window = 0;
};

Row ReferenceLlama(const RandomLlama& model, std::span<const int32_t> tokens,
                   const LlamaOptions& options);

// Holds its projections as [outputs, inputs], as GGUF does.
struct RandomGpt2 {
  RandomGpt2();

  std::string WriteFolder(const std::string& settings = "", const std::string& prefix = "") const;
  std::string WriteGguf() const;

  RandomWeights weights;
};

Row ReferenceGpt2(const RandomGpt2& model, std::span<const int32_t> tokens,
                  bool scale_by_depth = false);

}  // namespace weft::test
