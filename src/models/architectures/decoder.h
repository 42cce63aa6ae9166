// What Llama and its descendants share: RMS norms, grouped-query attention with RoPE and perhaps a
// window, and a gated feed-forward.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "src/models/architectures/common.h"
#include "src/models/architectures/rope.h"
#include "src/models/graph/functions.h"

namespace weft::models {

struct Block {
  Value Norm(std::string_view name, Value x) const { return RmsNorm(module[name], x, epsilon); }
  // The query, key and value. With `norm_heads`, each head of the first two has an RMS norm.
  std::array<Value, 3> Project(Value x, bool norm_heads = false) const;
  // Rotates, attends and projects back. The last block returns only the rows that need logits.
  Value Attend(const std::array<Value, 3>& qkv, const Rotation& rotation, Value sinks = {}) const;
  // The rows of `x` that Attend returns.
  Value Residual(Value x) const { return last ? OutputRows(module.graph, x) : x; }
  // down(activation(gate(x)) x up(x))
  Value FeedForward(Value x, weft_unary_operator default_activation) const;

  Module module;
  size_t width;
  float epsilon;
  weft_attention_params attention;
  bool last;
};

struct Decoder {
  // Unless the file says which layers have its window, all but each `full_every`th one do.
  explicit Decoder(const Module& whole, size_t full_every = 0);

  // Adds the last norm and the head.
  Dimensions Finish(Value x, float logit_cap = 0) const;

  Module model;
  size_t width;
  size_t head_size;
  Embeddings embeddings;
  std::vector<Block> blocks;
};

// ---- Importing from transformers, whose defaults for Llama apply after a family's own.

constexpr std::string_view kHeadSize = "attention.key_length";

// Takes the sizes, the two ends of the model, and each block's attention with the norm before it.
std::vector<Mapping> ImportDecoder(Importer& importer, Bias attention_bias);
// For a family whose layers all rotate alike.
void ImportRope(Importer& importer);
void ImportFeedForward(Importer& importer, std::string_view activation_key,
                       Bias bias = Bias::kNone);
// Without "layer_types", the layers for which `by_default` holds have the window.
void ImportWindows(Importer& importer, const std::function<bool(size_t layer)>& by_default);

// Biases count if the file has them, unless the setting `key` is false.
Bias BiasUnlessOff(const Importer& importer, std::string_view key);

}  // namespace weft::models
