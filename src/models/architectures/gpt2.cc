// GPT-2 (Radford et al., 2019).

#include <cmath>
#include <vector>

#include "src/models/architectures/architecture.h"
#include "src/models/architectures/settings.h"
#include "src/models/graph/functions.h"

namespace weft::models {
namespace {

struct Config {
  size_t width;
  size_t layers;
  size_t heads;
  size_t context_limit;
  float epsilon;
  weft_unary_operator activation;
  bool scale_by_head_size;
  bool scale_by_depth;
  bool transposed;  // The original's projections are convolutions, stored as [inputs, outputs].
};

// The defaults are those of transformers.
Config ReadConfig(const Settings& settings) {
  const Key heads = {"n_head", "attention.head_count"};
  const Config config = {
      .width = settings.Count({"n_embd", "embedding_length"}, 768),
      .layers = settings.Count({"n_layer", "block_count"}, 12),
      .heads = settings.Count(heads, 12),
      .context_limit = settings.Count({"n_positions", "context_length"}, 1024),
      .epsilon = settings.Epsilon({"layer_norm_epsilon", "attention.layer_norm_epsilon"}, 1e-5),
      .activation = settings.Activation({"activation_function"}, "gelu_new"),
      .scale_by_head_size = settings.Get<bool>({"scale_attn_weights"}, true),
      .scale_by_depth = settings.Get<bool>({"scale_attn_by_inverse_layer_idx"}, false),
      .transposed = !settings.is_gguf(),
  };
  if (config.width % config.heads != 0) settings.Refuse(heads, "it must divide the width");
  return config;
}

Value SelfAttention(const Module& attention, Value x, const Config& config, size_t layer) {
  const size_t head_size = config.width / config.heads;
  float scale = config.scale_by_head_size ? 1 / std::sqrt(static_cast<float>(head_size)) : 1;
  if (config.scale_by_depth) scale /= static_cast<float>(layer + 1);
  const std::vector<Value> qkv =
      Split(Linear(attention["c_attn"], x, 3 * x.width, config.transposed), 3);
  return Attention(qkv[0], qkv[1], qkv[2], {config.heads, config.heads, head_size, scale});
}

Value FeedForward(const Module& mlp, Value x, const Config& config) {
  const Value hidden = Linear(mlp["c_fc"], x, kAnySize, config.transposed);
  return Linear(mlp["c_proj"], Apply(config.activation, hidden), x.width, config.transposed);
}

}  // namespace

Dimensions BuildGpt2(const Module& model) {
  const Settings settings(model.checkpoint->file());
  const Config config = ReadConfig(settings);
  const Module body = model["transformer"];
  const Embeddings embeddings(body["wte"], model["lm_head"], config.width,
                              settings.HasTiedHead(/*by_default=*/true));

  Value x = embeddings.EmbedTokens();
  x = x + EmbedPositions(body["wpe"], config.context_limit, config.width);
  for (size_t layer = 0; layer < config.layers; ++layer) {
    const Module block = body["h"][layer];
    Value y = LayerNorm(block["ln_1"], x, config.epsilon);
    y = SelfAttention(block["attn"], y, config, layer);
    if (layer + 1 == config.layers) KeepOutputRows(x, y);
    x = x + Linear(block["attn.c_proj"], y, x.width, config.transposed);
    x = x + FeedForward(block["mlp"], LayerNorm(block["ln_2"], x, config.epsilon), config);
  }
  const Value logits = embeddings.Logits(LayerNorm(body["ln_f"], x, config.epsilon));
  return {logits.width, config.width, config.layers, config.context_limit};
}

}  // namespace weft::models
