// Qwen 2 (Yang et al., 2024), whose queries, keys and values have biases, and Qwen 3 (Yang et al.,
// 2025), which normalizes each query and key head instead.

#include "src/models/architectures/decoder.h"

namespace weft::models {
namespace {

Dimensions BuildQwen(const Module& model, bool norm_heads) {
  const Decoder decoder(model);
  const Rotation rotation = DefineRotation(model, decoder.head_size);
  Value x = decoder.embeddings.EmbedTokens();
  for (const Block& block : decoder.blocks) {
    const auto qkv = block.Project(block.Norm("attn_norm", x), norm_heads);
    x = block.Residual(x) + block.Attend(qkv, rotation);
    x = x + block.FeedForward(block.Norm("ffn_norm", x), weft_unary_silu);
  }
  return decoder.Finish(x);
}

Dimensions BuildQwen2(const Module& model) { return BuildQwen(model, /*norm_heads=*/false); }
Dimensions BuildQwen3(const Module& model) { return BuildQwen(model, /*norm_heads=*/true); }

// ---- From a Hugging Face folder ----

std::vector<Mapping> ImportQwen(Importer& importer, Bias attention_bias) {
  importer.AddDefaults(
      R"({"num_key_value_heads": 32, "max_position_embeddings": 32768, "sliding_window": 4096})");
  std::vector<Mapping> blocks = ImportDecoder(importer, attention_bias);
  for (const Mapping& block : blocks) block.Copy({{"ffn_norm", "post_attention_layernorm"}});
  ImportFeedForward(importer, "hidden_act");
  ImportRope(importer);
  if (importer.config().Get<bool>("use_sliding_window", false)) {
    const auto first = importer.config().Get<size_t>("max_window_layers", 28);
    ImportWindows(importer, [&](size_t layer) { return layer >= first; });
  }
  return blocks;
}

void ImportQwen2(Importer& importer) { ImportQwen(importer, Bias::kIfPresent); }

void ImportQwen3(Importer& importer) {
  importer.AddDefaults(R"({"head_dim": 128})");
  for (const Mapping& block : ImportQwen(importer, BiasUnlessOff(importer, "attention_bias"))) {
    block.Copy({{"attn_q_norm", "self_attn.q_norm"}, {"attn_k_norm", "self_attn.k_norm"}});
  }
}

constexpr Architecture kArchitectures[] = {
    {"qwen2", "qwen2", ImportQwen2, BuildQwen2},
    {"qwen3", "qwen3", ImportQwen3, BuildQwen3},
};

}  // namespace

extern constexpr Family kQwen = kArchitectures;

}  // namespace weft::models
