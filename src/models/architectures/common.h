// The settings and tensors that most architectures have.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "src/models/architectures/architecture.h"
#include "src/models/checkpoint/importer.h"
#include "src/models/graph/layers.h"

namespace weft::models {

// Keys in GGUF.
constexpr std::string_view kWidth = "embedding_length";
constexpr std::string_view kLayers = "block_count";
constexpr std::string_view kContext = "context_length";
constexpr std::string_view kHeads = "attention.head_count";
constexpr std::string_view kScoreScale = "attention.scale";
constexpr std::string_view kLayerNormEpsilon = "attention.layer_norm_epsilon";
constexpr std::string_view kFeedForwardWidth = "feed_forward_length";  // For llama.cpp.

// One for each of the layers that kLayers counts. `prefix` is followed by the layer's number.
std::vector<Mapping> MapBlocks(Importer& importer, std::string_view prefix);

// Takes the two modules, or only the first if the configuration ties them and they are equal.
void ImportEmbeddings(Importer& importer, std::string_view embedding, std::string_view head);

// `key` names the feed-forward's function in the configuration.
void ImportActivation(Importer& importer, std::string_view key);
weft_unary_operator ReadActivation(const Settings& settings, weft_unary_operator fallback);

}  // namespace weft::models
