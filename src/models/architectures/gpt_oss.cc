// gpt-oss (OpenAI, 2025): attention with sinks, a window in every other layer, and experts.

#include "src/models/architectures/decoder.h"
#include "src/models/checkpoint/transforms.h"

namespace weft::models {
namespace {

constexpr size_t kFullEvery = 2;
constexpr std::string_view kExperts = "expert_count";
constexpr std::string_view kActiveExperts = "expert_used_count";
// These two have the same name in both containers. llama.cpp assumes their usual values.
constexpr std::string_view kAlpha = "swiglu_alpha";
constexpr std::string_view kLimit = "swiglu_limit";

Value MixtureOfExperts(const Module& block, Value x) {
  const Settings& settings = block.settings();
  const size_t experts = settings.Count(kExperts, {}, kMaxParts);
  const size_t active = settings.Count(kActiveExperts, {}, experts);
  const float alpha = settings.Positive(kAlpha, 1.702F);
  const float limit = settings.Positive(kLimit, 7);

  const auto [scores, chosen] = TopK(Linear(block["ffn_gate_inp"], x, experts), active);
  const Value mixture = Softmax(scores);
  const Routing routing = {experts, chosen};
  Value gate = Experts(block["ffn_gate_exps"], x, routing);
  const Value up = Experts(block["ffn_up_exps"], x, routing, gate.channels());
  gate = Minimum(gate, limit);
  const Value hidden = Sigmoid(gate * alpha) * gate * (Clamp(up, -limit, limit) + 1.0F);
  return Experts(block["ffn_down_exps"], hidden, routing, x.channels(), mixture);
}

Dimensions BuildGptOss(const Module& model) {
  const Decoder decoder(model, kFullEvery);
  const Rotation rotation = DefineRotation(model, decoder.head_size, {.rounds_yarn_bounds = false});
  Value x = decoder.embeddings.EmbedTokens();
  for (const Block& block : decoder.blocks) {
    const auto qkv = block.Project(block.Norm("attn_norm", x));
    const Value sinks = block.module["attn_sinks"].Vector(block.attention.heads);
    x = block.Residual(x) + block.Attend(qkv, rotation, sinks);
    x = x + MixtureOfExperts(block.module, block.Norm("post_attention_norm", x));
  }
  return decoder.Finish(x);
}

// ---- From a Hugging Face folder ----

// A tensor holds all experts: as floats [experts, inputs, outputs], or as MXFP4.
void ImportExperts(const Mapping& experts, const char* gguf, const char* source, EveryNth rows) {
  const std::string blocks = Concat(source, "_blocks");
  experts.Add(gguf, experts.Has(blocks) ? JoinedMxfp4(experts.Read(blocks),
                                                      experts.Read(Concat(source, "_scales")), rows)
                                        : Transposed(experts.Read(source), rows));
  const FileTensor& bias = experts.Read(Concat(source, "_bias"));
  if (bias.RowLength() % rows.step != 0) RejectShape(bias, "pairs of columns");
  experts.AddBias(gguf, Gathered(bias, {bias.RowCount(), bias.RowLength() / rows.step},
                                 [rows](size_t i) { return i * rows.step + rows.first; }));
}

void ImportGptOss(Importer& importer) {
  importer.AddDefaults(R"({"hidden_size": 2880, "num_hidden_layers": 36, "num_attention_heads": 64,
      "num_key_value_heads": 8, "head_dim": 64, "max_position_embeddings": 131072,
      "rms_norm_eps": 1e-5, "sliding_window": 128, "rope_theta": 150000, "rope_parameters": {
      "rope_type": "yarn", "factor": 32, "truncate": false,
      "original_max_position_embeddings": 4096}})");
  const Settings& config = importer.config();
  if (!config.Has("rope_scaling") && !config.Has("rope_parameters"))
    config.Refuse("rope_parameters");
  config.Nested("quantization_config").Expect<std::string_view>("quant_method", "mxfp4");
  for (const Mapping& block : ImportDecoder(importer, BiasUnlessOff(importer, "attention_bias"))) {
    block.Add("attn_sinks", block.Read("self_attn.sinks"));
    block.Copy({{"post_attention_norm", "post_attention_layernorm"}});
    block.Copy({{"ffn_gate_inp", "mlp.router"}}, Bias::kRequired);
    const Mapping experts = block.Child("ffn_", "mlp.experts.");
    ImportExperts(experts, "gate_exps", "gate_up_proj", {.step = 2, .first = 0});
    ImportExperts(experts, "up_exps", "gate_up_proj", {.step = 2, .first = 1});
    ImportExperts(experts, "down_exps", "down_proj", {});
  }
  ImportRope(importer);
  ImportWindows(importer, [](size_t layer) { return (layer + 1) % kFullEvery != 0; });

  const size_t experts =
      config.Count("num_local_experts", config.Count("num_experts", 128), kMaxParts);
  importer.Set(kExperts, experts);
  importer.Set(kActiveExperts, config.Count("num_experts_per_tok", 4, experts));
  for (const std::string_view key : {kAlpha, kLimit}) {
    if (config.Has(key)) importer.Set(key, config.Positive(key));
  }
  importer.Set(kFeedForwardWidth, importer.Outputs("blk.0.ffn_up_exps"));
  importer.Set("expert_feed_forward_length", importer.Count(kFeedForwardWidth));
}

constexpr Architecture kArchitectures[] = {
    {"gpt-oss", "gpt_oss", ImportGptOss, BuildGptOss, /*imports_quantized=*/true},
};

}  // namespace

extern constexpr Family kGptOss = kArchitectures;

}  // namespace weft::models
