// GPT-2, Llama and its descendants with random weights, and their f64 references.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "test/models/random_model.h"

namespace weft::test {

// The sizes of all. Only GPT-2's heads add up to its width.
constexpr size_t kTransformerWidth = 64;
constexpr size_t kTransformerLayers = 2;
constexpr size_t kTransformerHeads = 4;
constexpr size_t kTransformerVocabulary = 70;
constexpr size_t kTransformerContext = 400;

enum class Family : uint8_t { kLlama, kQwen2, kQwen3, kGemma3, kGptOss };

// Holds Gemma's norms with their 1 added, and gpt-oss's experts as [experts, outputs, inputs].
struct RandomDecoder {
  static constexpr size_t kKvHeads = 2;
  static constexpr size_t kHeadSize = 24;
  static constexpr size_t kExperts = 5;
  static constexpr size_t kActiveExperts = 2;

  // `biases` are in addition to those that the family always has.
  explicit RandomDecoder(Family model_family, bool tied = false, bool biases = false);

  // As transformers saves them.
  RandomWeights StoredWeights() const;
  // `settings` is more members of config.json, each followed by a comma.
  std::string Config(const std::string& settings = "", const char* type = nullptr) const;
  std::string WriteFolder(const std::string& settings = "", const char* type = nullptr) const {
    return WriteModelFolder(Config(settings, type), StoredWeights().Encode());
  }
  std::string WriteGguf(std::vector<GgufEntry> settings = {},
                        const std::vector<TestTensor>& more_tensors = {}) const;

  Family family;
  RandomWeights weights;
};

struct RandomLlama : RandomDecoder {
  explicit RandomLlama(bool tied = false, bool biases = false)
      : RandomDecoder(Family::kLlama, tied, biases) {}
};

struct LayerOptions {
  Row frequencies;
  double magnitude = 1;
  size_t window = 0;
  double scale = 0;  // Of the scores, unless the usual one.
};

// The layers take the options in turn.
Row ReferenceDecoder(const RandomDecoder& model, std::span<const int32_t> tokens,
                     const std::vector<LayerOptions>& options);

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
