// GPT-2 (Radford et al., 2019).

#include <cmath>
#include <vector>

#include "src/models/architectures/common.h"
#include "src/models/checkpoint/transforms.h"
#include "src/models/graph/functions.h"

namespace weft::models {
namespace {

constexpr std::string_view kScaleByDepth = "attention.scale_by_depth";

Value SelfAttention(const Module& block, Value x, size_t layer) {
  const Settings& settings = block.settings();
  const size_t heads = settings.Count(kHeads, {}, kMaxParts);
  if (x.channels() % heads != 0) settings.Refuse(kHeads, "it must divide the width");
  const size_t head_size = x.channels() / heads;
  float scale = settings.Positive(kScoreScale, 1 / std::sqrt(static_cast<float>(head_size)));
  if (settings.Get<bool>(kScaleByDepth, false)) scale /= static_cast<float>(layer + 1);

  const std::vector<Value> qkv = SplitEvenly(Linear(block["attn_qkv"], x, 3 * x.channels()), 3);
  return Attention(block.graph, {heads, heads, head_size, scale}, qkv[0], qkv[1], qkv[2]);
}

Dimensions BuildGpt2(const Module& model) {
  const Settings& settings = model.settings();
  const size_t width = settings.Count(kWidth);
  const size_t layers = settings.Count(kLayers, {}, kMaxParts);
  const size_t context_limit = settings.Count(kContext);
  const float epsilon = settings.Positive(kLayerNormEpsilon, 1e-5F);
  const weft_unary_operator activation = ReadActivation(settings, weft_unary_gelu_tanh);
  const Embeddings embeddings(model, width);

  Value x = embeddings.EmbedTokens() + EmbedPositions(model["position_embd"], context_limit, width);
  for (size_t layer = 0; layer < layers; ++layer) {
    const Module block = model["blk"][layer];
    Value y = SelfAttention(block, LayerNorm(block["attn_norm"], x, epsilon), layer);
    if (layer + 1 == layers) KeepOutputRows(model.graph, x, y);
    x = x + Linear(block["attn_output"], y, width);
    y = Linear(block["ffn_up"], LayerNorm(block["ffn_norm"], x, epsilon));
    x = x + Linear(block["ffn_down"], Apply(activation, y), width);
  }
  embeddings.DefineLogits(LayerNorm(model["output_norm"], x, epsilon));
  return {embeddings.vocabulary(), width, layers, context_limit};
}

// ---- From a Hugging Face folder ----

void ImportGpt2(Importer& importer) {
  importer.AddDefaults(R"({"activation_function": "gelu_new", "tie_word_embeddings": true})");
  const Settings& config = importer.config();
  importer.Set(kWidth, config.Count("n_embd", 768));
  importer.Set(kLayers, config.Count("n_layer", 12, kMaxParts));
  importer.Set(kHeads, config.Count("n_head", 12, kMaxParts));
  importer.Set(kContext, config.Count("n_positions", 1024));
  importer.Set(kLayerNormEpsilon, config.Positive("layer_norm_epsilon", 1e-5F));
  ImportActivation(importer, "activation_function");
  if (!config.Get<bool>("scale_attn_weights", true)) importer.Set(kScoreScale, 1.0F);
  if (config.Get<bool>("scale_attn_by_inverse_layer_idx", false)) importer.Set(kScaleByDepth, true);

  // OpenAI's checkpoints were saved without their head.
  if (importer.Has("wte.weight")) importer.set_renames({{"transformer.", ""}});
  ImportEmbeddings(importer, "transformer.wte", "lm_head");
  const Mapping model = {&importer, "", "transformer."};
  model.Copy({{"position_embd", "wpe"}});
  model.Copy({{"output_norm", "ln_f"}}, Bias::kRequired);
  for (const Mapping& block : MapBlocks(importer, "transformer.h.")) {
    block.Copy({{"attn_norm", "ln_1"},
                {"attn_qkv", "attn.c_attn"},
                {"attn_output", "attn.c_proj"},
                {"ffn_norm", "ln_2"},
                {"ffn_up", "mlp.c_fc"},
                {"ffn_down", "mlp.c_proj"}},
               Bias::kRequired);
  }
  // The original's projections are convolutions, stored as [inputs, outputs].
  for (const char* name : {"attn_qkv", "attn_output", "ffn_up", "ffn_down"}) {
    importer.Change(Concat(name, ".weight"), [](const FileTensor& w) { return Transposed(w); });
  }
  importer.Set(kFeedForwardWidth, importer.Outputs("blk.0.ffn_up"));
}

constexpr Architecture kArchitectures[] = {
    {"gpt2", "gpt2", ImportGpt2, BuildGpt2},
};

}  // namespace

extern constexpr Family kGpt2 = kArchitectures;

}  // namespace weft::models
