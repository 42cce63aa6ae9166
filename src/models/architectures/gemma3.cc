// Gemma 3 (Gemma Team, 2025), for text. Five of six layers have a window and a rotation of their
// own, and each branch has a norm at both ends.

#include <cmath>

#include "src/models/architectures/decoder.h"
#include "src/models/checkpoint/transforms.h"

namespace weft::models {
namespace {

constexpr size_t kFullEvery = 6;
constexpr std::string_view kLogitCap = "final_logit_softcapping";  // In both containers.

// llama.cpp's converter stores no scale, though the 27B model has an unusual one.
void AssumeScoreScale(Decoder& decoder) {
  constexpr size_t kLayersOf27b = 62;
  if (decoder.model.settings().Has(kScoreScale) || decoder.blocks.size() != kLayersOf27b) return;
  for (Block& block : decoder.blocks) {
    const size_t share = decoder.width / block.attention.heads;
    block.attention.scale = 1 / std::sqrt(static_cast<float>(share));
  }
}

Dimensions BuildGemma3(const Module& model) {
  Decoder decoder(model, kFullEvery);
  AssumeScoreScale(decoder);
  const Rotation global = DefineRotation(model, decoder.head_size);
  const Rotation local = DefineRotation(model, decoder.head_size, {.suffix = kWindowedRope});

  Value x = decoder.embeddings.EmbedTokens() * std::sqrt(static_cast<float>(decoder.width));
  for (const Block& block : decoder.blocks) {
    const auto qkv = block.Project(block.Norm("attn_norm", x), /*norm_heads=*/true);
    Value y = block.Attend(qkv, block.attention.window == 0 ? global : local);
    x = block.Residual(x) + block.Norm("post_attention_norm", y);
    y = block.FeedForward(block.Norm("ffn_norm", x), weft_unary_gelu_tanh);
    x = x + block.Norm("post_ffw_norm", y);
  }
  return decoder.Finish(x, model.settings().Get<float>(kLogitCap, 0));
}

// ---- From a Hugging Face folder ----

// The older "rope_scaling" concerns only the layers without a window.
void ImportRotations(Importer& importer) {
  const Settings& config = importer.config();
  const Settings rope = config.Nested("rope_parameters");
  const size_t head_size = importer.Count(kHeadSize);
  ImportRope(importer, config.Nested("rope_scaling").WithDefaults(rope.Nested("full_attention")),
             config.Positive("rope_theta", 1e6F), head_size);
  ImportRope(importer, rope.Nested("sliding_attention"),
             config.Positive("rope_local_base_freq", 1e4F), head_size, kWindowedRope);
}

void ImportGemma3(Importer& importer) {
  importer.AddDefaults(R"({"hidden_size": 2304, "num_hidden_layers": 26, "num_attention_heads": 8,
      "num_key_value_heads": 4, "head_dim": 256, "hidden_activation": "gelu_pytorch_tanh",
      "max_position_embeddings": 131072, "sliding_window": 4096, "tie_word_embeddings": true})");
  const Settings& config = importer.config();
  config.Expect<bool>("use_bidirectional_attention", false);
  config.ExpectAbsent("attn_logit_softcapping");  // Implementations disagree on it.
  for (const Mapping& block : ImportDecoder(importer, BiasUnlessOff(importer, "attention_bias"))) {
    block.Copy({{"attn_q_norm", "self_attn.q_norm"},
                {"attn_k_norm", "self_attn.k_norm"},
                {"post_attention_norm", "post_attention_layernorm"},
                {"ffn_norm", "pre_feedforward_layernorm"},
                {"post_ffw_norm", "post_feedforward_layernorm"}});
  }
  ImportFeedForward(importer, "hidden_activation");
  importer.Change("norm.weight", [](const FileTensor& offset) {
    return Mapped(offset, [](float value) { return 1 + value; });
  });

  ImportRotations(importer);
  const size_t period = config.Count("sliding_window_pattern", kFullEvery);
  ImportWindows(importer, [&](size_t layer) { return (layer + 1) % period != 0; });
  importer.Set(kScoreScale, 1 / std::sqrt(config.Positive("query_pre_attn_scalar", 256)));
  if (config.Has(kLogitCap)) importer.Set(kLogitCap, config.Positive(kLogitCap));
}

void ImportMultimodalGemma3(Importer& importer) {
  importer.set_config(importer.config().Nested("text_config"));
  importer.config().ExpectAbsent(kLogitCap);  // transformers applies it only without vision.
  if (importer.Has("model.language_model.norm.weight")) {
    importer.set_renames({{"model.", "model.language_model."}});
  } else {
    importer.set_renames({{"", "language_model."}});
  }
  ImportGemma3(importer);
}

constexpr Architecture kArchitectures[] = {
    {"gemma3", "gemma3", ImportMultimodalGemma3, BuildGemma3},
    {"gemma3", "gemma3_text", ImportGemma3, BuildGemma3},
};

}  // namespace

extern constexpr Family kGemma3 = kArchitectures;

}  // namespace weft::models
