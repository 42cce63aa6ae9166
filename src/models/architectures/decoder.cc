#include "src/models/architectures/decoder.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

namespace weft::models {
namespace {

constexpr std::string_view kKvHeads = "attention.head_count_kv";
constexpr std::string_view kValueSize = "attention.value_length";
constexpr std::string_view kRmsEpsilon = "attention.layer_norm_rms_epsilon";
constexpr std::string_view kWindow = "attention.sliding_window";
constexpr std::string_view kWindowPattern = "attention.sliding_window_pattern";
constexpr std::string_view kSourceBlocks = "model.layers.";
constexpr float kDefaultEpsilon = 1e-6F;

// The pattern is a flag for each layer, or a period.
std::vector<bool> ReadWindowPattern(const Settings& settings, size_t layers, size_t full_every) {
  if (settings.IsArray(kWindowPattern)) {
    std::vector<bool> windowed = settings.Flags(kWindowPattern);
    if (windowed.size() != layers) settings.Refuse(kWindowPattern, "it must cover the layers");
    return windowed;
  }
  const auto period = settings.Get<size_t>(kWindowPattern, full_every);
  std::vector<bool> windowed(layers);
  for (size_t i = 0; i < layers; ++i) windowed[i] = period == 0 || (i + 1) % period != 0;
  return windowed;
}

size_t ReadHeadSize(const Settings& settings) {
  const size_t share = settings.Count(kWidth) / settings.Count(kHeads, {}, kMaxParts);
  return settings.Count(kHeadSize, share, kMaxParts);
}

}  // namespace

std::array<Value, 3> Block::Project(Value x, bool norm_heads) const {
  const Value q = Linear(module["attn_q"], x, attention.heads * attention.head_size);
  const Value k = Linear(module["attn_k"], x, attention.kv_heads * attention.head_size);
  const Value v = Linear(module["attn_v"], x, k.channels());
  if (!norm_heads) return {q, k, v};
  return {RmsNorm(module["attn_q_norm"], q, epsilon, attention.heads),
          RmsNorm(module["attn_k_norm"], k, epsilon, attention.kv_heads), v};
}

Value Block::Attend(const std::array<Value, 3>& qkv, const Rotation& rotation, Value sinks) const {
  const auto& [q, k, v] = qkv;
  const Value heads =
      Attention(module.graph, attention, Rotate(q, rotation), Rotate(k, rotation), v, sinks);
  return Linear(module["attn_output"], Residual(heads), width);
}

Value Block::FeedForward(Value x, weft_unary_operator default_activation) const {
  module.settings().Expect<size_t>("expert_count", 0);
  const weft_unary_operator activation = ReadActivation(module.settings(), default_activation);
  const Value gate = Linear(module["ffn_gate"], x);
  const Value up = Linear(module["ffn_up"], x, gate.channels());
  return Linear(module["ffn_down"], Apply(activation, gate) * up, width);
}

Decoder::Decoder(const Module& whole, size_t full_every)
    : model(whole),
      width(model.settings().Count(kWidth)),
      head_size(ReadHeadSize(model.settings())),
      embeddings(model, width) {
  const Settings& settings = model.settings();
  settings.Expect<bool>("attention.causal", true);
  settings.Expect<size_t>(kValueSize, head_size);
  settings.Expect<float>("attn_logit_softcapping", 0);
  const size_t layers = settings.Count(kLayers, {}, kMaxParts);
  const size_t heads = settings.Count(kHeads);
  const float epsilon = settings.Positive(kRmsEpsilon, kDefaultEpsilon);
  weft_attention_params attention = {
      .heads = heads,
      .kv_heads = settings.Count(kKvHeads, heads),
      .head_size = head_size,
      .scale = settings.Positive(kScoreScale, 1 / std::sqrt(static_cast<float>(head_size)))};
  for (const bool windowed : ReadWindowPattern(settings, layers, full_every)) {
    attention.window = windowed ? settings.Get<size_t>(kWindow, 0) : 0;
    const size_t layer = blocks.size();
    blocks.push_back({model["blk"][layer], width, epsilon, attention, layer + 1 == layers});
  }
}

Dimensions Decoder::Finish(Value x, float logit_cap) const {
  embeddings.DefineLogits(RmsNorm(model["output_norm"], x, blocks.back().epsilon), logit_cap);
  return {embeddings.vocabulary(), width, blocks.size(), model.settings().Count(kContext, 2048)};
}

std::vector<Mapping> ImportDecoder(Importer& importer, Bias attention_bias) {
  importer.AddDefaults(R"({"hidden_act": "silu"})");
  const Settings& config = importer.config();
  config.Expect<bool>("is_causal", true);
  const size_t width = config.Count("hidden_size", 4096);
  const size_t heads = config.Count("num_attention_heads", 32, kMaxParts);
  const size_t head_size = config.Count("head_dim", width / heads, kMaxParts);
  importer.Set(kWidth, width);
  importer.Set(kLayers, config.Count("num_hidden_layers", 32, kMaxParts));
  importer.Set(kContext, config.Count("max_position_embeddings", 2048));
  importer.Set(kHeads, heads);
  importer.Set(kKvHeads, config.Count("num_key_value_heads", heads));
  importer.Set(kHeadSize, head_size);
  importer.Set(kValueSize, head_size);
  importer.Set(kRmsEpsilon, config.Positive("rms_norm_eps", kDefaultEpsilon));

  // A checkpoint may have been saved without its head.
  if (importer.Has("embed_tokens.weight")) importer.set_renames({{"model.", ""}});
  ImportEmbeddings(importer, "model.embed_tokens", "lm_head");
  Mapping{&importer}.Copy({{"output_norm", "model.norm"}});
  std::vector<Mapping> blocks = MapBlocks(importer, kSourceBlocks);
  for (const Mapping& block : blocks) {
    block.Copy({{"attn_norm", "input_layernorm"}});
    block.Child("attn_", "self_attn.")
        .Copy({{"q", "q_proj"}, {"k", "k_proj"}, {"v", "v_proj"}, {"output", "o_proj"}},
              attention_bias);
  }
  return blocks;
}

void ImportRope(Importer& importer) {
  const Settings& config = importer.config();
  ImportRope(importer, FindRopeConfig(config), config.Positive("rope_theta", 10000),
             importer.Count(kHeadSize));
}

void ImportFeedForward(Importer& importer, std::string_view activation_key, Bias bias) {
  ImportActivation(importer, activation_key);
  for (const Mapping& block : MapBlocks(importer, kSourceBlocks)) {
    block.Child("ffn_", "mlp.")
        .Copy({{"gate", "gate_proj"}, {"up", "up_proj"}, {"down", "down_proj"}}, bias);
  }
  importer.Set(kFeedForwardWidth, importer.Outputs("blk.0.ffn_up"));
}

void ImportWindows(Importer& importer, const std::function<bool(size_t layer)>& by_default) {
  constexpr std::string_view kTypes = "layer_types";
  const Settings& config = importer.config();
  std::vector<int32_t> windowed(importer.Count(kLayers));
  if (config.Has(kTypes)) {
    const auto types = config.Get<std::vector<std::string_view>>(kTypes);
    if (types.size() != windowed.size()) config.Refuse(kTypes, "it must cover the layers");
    for (size_t i = 0; i < types.size(); ++i) {
      windowed[i] = types[i] == "sliding_attention" ? 1 : 0;
      if (windowed[i] == 0 && types[i] != "full_attention") config.Refuse(kTypes);
    }
  } else if (config.Has("sliding_window")) {
    for (size_t i = 0; i < windowed.size(); ++i) windowed[i] = by_default(i) ? 1 : 0;
  }
  if (std::ranges::count(windowed, 1) == 0) return;
  importer.Set(kWindow, config.Count("sliding_window"));
  importer.Set(kWindowPattern, windowed);
}

Bias BiasUnlessOff(const Importer& importer, std::string_view key) {
  return importer.config().Get<bool>(key, true) ? Bias::kIfPresent : Bias::kNone;
}

}  // namespace weft::models
