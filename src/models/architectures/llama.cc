// Llama (Touvron et al., 2023), with grouped-query attention and Mistral's sliding window.

#include <cmath>
#include <string_view>

#include "src/models/architectures/architecture.h"
#include "src/models/architectures/rope.h"
#include "src/models/architectures/settings.h"
#include "src/models/graph/functions.h"

namespace weft::models {
namespace {

struct Config {
  size_t width;
  size_t layers;
  size_t context_limit;
  float epsilon;
  weft_unary_operator activation;
  weft_attention_params attention;
};

// The defaults are those of transformers, which differ between the two families.
Config ReadConfig(const Settings& settings) {
  settings.Expect<size_t>({.gguf = "expert_count"}, 0);
  settings.Expect<bool>({"is_causal", "attention.causal"}, true);
  const bool mistral = settings.Get<std::string_view>({"model_type"}, "") == "mistral";
  if (mistral && settings.Has({"layer_types"})) settings.Refuse({"layer_types"});

  const size_t width = settings.Count({"hidden_size", "embedding_length"});
  const size_t heads = settings.Count({"num_attention_heads", "attention.head_count"});
  const size_t head_size = settings.Count({"head_dim", "attention.key_length"}, width / heads);
  const Key kv_heads = {"num_key_value_heads", "attention.head_count_kv"};
  const Key window = {mistral ? "sliding_window" : "", "attention.sliding_window"};
  return {
      .width = width,
      .layers = settings.Count({"num_hidden_layers", "block_count"}),
      .context_limit =
          settings.Count({"max_position_embeddings", "context_length"}, mistral ? 131072 : 2048),
      .epsilon = settings.Epsilon({"rms_norm_eps", "attention.layer_norm_rms_epsilon"}, 1e-6),
      .activation = settings.Activation({"hidden_act"}, "silu"),
      .attention = {
          .heads = heads,
          .kv_heads = settings.Count(kv_heads, mistral && !settings.IsNull(kv_heads) ? 8 : heads),
          .head_size = head_size,
          .scale = 1 / std::sqrt(static_cast<float>(head_size)),
          .window = settings.Get<size_t>(window, mistral && !settings.IsNull(window) ? 4096 : 0),
      }};
}

Value SelfAttention(const Module& attention, Value x, const weft_attention_params& params,
                    const Rotation& rotation) {
  const Value q = Linear(attention["q_proj"], x, params.heads * params.head_size);
  const Value k = Linear(attention["k_proj"], x, params.kv_heads * params.head_size);
  const Value v = Linear(attention["v_proj"], x, k.width);
  return Attention(Rotate(q, rotation), Rotate(k, rotation), v, params);
}

Value FeedForward(const Module& mlp, Value x, weft_unary_operator activation) {
  const Value gate = Linear(mlp["gate_proj"], x);
  const Value up = Linear(mlp["up_proj"], x, gate.width);
  return Linear(mlp["down_proj"], Apply(activation, gate) * up, x.width);
}

}  // namespace

Dimensions BuildLlama(const Module& model) {
  const Settings settings(model.checkpoint->file());
  const Config config = ReadConfig(settings);
  // GGUF stores the rows of Q and K reordered, so that each pair lies side by side.
  const Rotation rotation = DefineRotation(model, config.attention.head_size, config.context_limit,
                                           /*interleaved=*/settings.is_gguf());
  const Embeddings embeddings(model["model.embed_tokens"], model["lm_head"], config.width,
                              settings.HasTiedHead(/*by_default=*/false));

  Value x = embeddings.EmbedTokens();
  for (size_t layer = 0; layer < config.layers; ++layer) {
    const Module block = model["model.layers"][layer];
    Value y = RmsNorm(block["input_layernorm"], x, config.epsilon);
    y = SelfAttention(block["self_attn"], y, config.attention, rotation);
    if (layer + 1 == config.layers) KeepOutputRows(x, y);
    x = x + Linear(block["self_attn.o_proj"], y, x.width);
    y = RmsNorm(block["post_attention_layernorm"], x, config.epsilon);
    x = x + FeedForward(block["mlp"], y, config.activation);
  }
  const Value logits = embeddings.Logits(RmsNorm(model["model.norm"], x, config.epsilon));
  return {logits.width, config.width, config.layers, config.context_limit};
}

}  // namespace weft::models
