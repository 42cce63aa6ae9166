#include "test/models/random_transformer.h"

#include <map>

#include "src/base/error.h"
#include "test/files/paths.h"

namespace weft::test {
namespace {

constexpr size_t kWidth = kTransformerWidth;
constexpr size_t kHidden = 256;

using Names = std::map<std::string, std::string>;

// Renames "MODULE.weight" and "`layers`N.MODULE.weight", and biases likewise.
std::string GgufName(const std::string& name, const std::string& layers, const Names& names) {
  const size_t start = name.starts_with(layers) ? layers.size() + 2 : 0;
  const size_t end = name.rfind('.');
  return Concat(start == 0 ? "" : "blk." + name.substr(layers.size(), 2),
                names.at(name.substr(start, end - start)), name.substr(end));
}

std::vector<GgufEntry> WithSizes(const std::string& architecture, std::vector<GgufEntry> settings) {
  settings.push_back({"embedding_length", uint32_t{kWidth}});
  settings.push_back({"block_count", uint32_t{kTransformerLayers}});
  settings.push_back({"context_length", uint32_t{kTransformerContext}});
  settings.push_back({"attention.head_count", uint32_t{kTransformerHeads}});
  for (GgufEntry& entry : settings) entry.key = Concat(architecture, ".", entry.key);
  settings.push_back({"general.architecture", architecture});
  return settings;
}

// In each head, row i + b x size / 2 moves to row 2i + b.
void InterleavePairs(RandomWeights::Tensor& tensor) {
  constexpr size_t kSize = RandomDecoder::kHeadSize;
  const std::vector<float> original = tensor.values;
  const size_t columns = original.size() / tensor.shape[0];
  for (size_t row = 0; row < tensor.shape[0]; ++row) {
    const size_t source = row - row % kSize + row % kSize / 2 + row % 2 * kSize / 2;
    std::copy_n(&original[source * columns], columns, &tensor.values[row * columns]);
  }
}

void AddExperts(RandomWeights& weights, const std::string& mlp) {
  constexpr size_t kExperts = RandomDecoder::kExperts;
  constexpr size_t kExpertWidth = 32;
  weights.AddLinear(mlp + "router", kExperts, kWidth, true);
  for (const char* name : {"experts.gate_proj", "experts.up_proj"}) {
    // Large enough to reach the clamps.
    weights.Add(mlp + name + ".weight", {kExperts, kExpertWidth, kWidth}, -1, 1);
    weights.Add(mlp + name + ".bias", {kExperts, kExpertWidth}, -0.5, 0.5);
  }
  weights.Add(mlp + "experts.down_proj.weight", {kExperts, kWidth, kExpertWidth}, -0.03, 0.03);
  weights.Add(mlp + "experts.down_proj.bias", {kExperts, kWidth}, -0.5, 0.5);
}

// transformers has [experts, inputs, outputs], with the gate's and the up's outputs alternating.
void JoinExperts(RandomWeights& weights, const std::string& experts) {
  for (const bool bias : {false, true}) {
    const auto take = [&](const char* name) {
      auto node = weights.tensors.extract(Concat(experts, name, bias ? ".bias" : ".weight"));
      if (!bias) Transpose(node.mapped());
      return node.mapped();
    };
    const char* suffix = bias ? "_bias" : "";
    weights.tensors[Concat(experts, "down_proj", suffix)] = take("down_proj");
    const RandomWeights::Tensor gate = take("gate_proj");
    const RandomWeights::Tensor up = take("up_proj");
    RandomWeights::Tensor& joined = weights.tensors[Concat(experts, "gate_up_proj", suffix)];
    joined.shape = gate.shape;
    joined.shape.back() *= 2;
    for (size_t i = 0; i < gate.values.size(); ++i) {
      joined.values.insert(joined.values.end(), {gate.values[i], up.values[i]});
    }
  }
}

struct FamilyNames {
  const char* model_type;
  const char* gguf;
};

FamilyNames NamesOf(Family family) {
  constexpr FamilyNames kNames[] = {{"llama", "llama"},
                                    {"qwen2", "qwen2"},
                                    {"qwen3", "qwen3"},
                                    {"gemma3_text", "gemma3"},
                                    {"gpt_oss", "gpt-oss"}};
  return kNames[static_cast<size_t>(family)];
}

}  // namespace

RandomDecoder::RandomDecoder(Family model_family, bool tied, bool biases) : family(model_family) {
  const bool output_bias = biases || family == Family::kGptOss;
  const bool qkv_bias = output_bias || family == Family::kQwen2;
  weights.AddLinear("model.embed_tokens", kTransformerVocabulary, kWidth);
  for (size_t layer = 0; layer < kTransformerLayers; ++layer) {
    const std::string block = Concat("model.layers.", layer, ".");
    const std::string attention = block + "self_attn.";
    weights.AddNorm(block + "input_layernorm", kWidth, false);
    weights.AddLinear(attention + "q_proj", kTransformerHeads * kHeadSize, kWidth, qkv_bias);
    weights.AddLinear(attention + "k_proj", kKvHeads * kHeadSize, kWidth, qkv_bias);
    weights.AddLinear(attention + "v_proj", kKvHeads * kHeadSize, kWidth, qkv_bias);
    weights.AddLinear(attention + "o_proj", kWidth, kTransformerHeads * kHeadSize, output_bias);
    weights.AddNorm(block + "post_attention_layernorm", kWidth, false);
    if (family == Family::kQwen3 || family == Family::kGemma3) {
      weights.AddNorm(attention + "q_norm", kHeadSize, false);
      weights.AddNorm(attention + "k_norm", kHeadSize, false);
    }
    if (family == Family::kGemma3) {
      weights.AddNorm(block + "pre_feedforward_layernorm", kWidth, false);
      weights.AddNorm(block + "post_feedforward_layernorm", kWidth, false);
    }
    if (family == Family::kGptOss) {
      weights.Add(attention + "sinks.weight", {kTransformerHeads}, 0, 3);
      AddExperts(weights, block + "mlp.");
    } else {
      weights.AddLinear(block + "mlp.gate_proj", kHidden, kWidth, biases);
      weights.AddLinear(block + "mlp.up_proj", kHidden, kWidth, biases);
      weights.AddLinear(block + "mlp.down_proj", kWidth, kHidden, biases);
    }
  }
  weights.AddNorm("model.norm", kWidth, false);
  if (!tied) weights.AddLinear("lm_head", kTransformerVocabulary, kWidth);
}

RandomWeights RandomDecoder::StoredWeights() const {
  RandomWeights stored = weights;
  for (auto& [name, tensor] : stored.tensors) {
    if (family != Family::kGemma3 || !name.ends_with("norm.weight")) continue;
    for (float& value : tensor.values) value -= 1;
  }
  for (size_t layer = 0; family == Family::kGptOss && layer < kTransformerLayers; ++layer) {
    const std::string block = Concat("model.layers.", layer, ".");
    stored.Rename(block + "self_attn.sinks.weight", block + "self_attn.sinks");
    JoinExperts(stored, block + "mlp.experts.");
  }
  return stored;
}

std::string RandomDecoder::Config(const std::string& settings, const char* type) const {
  const bool tied = !weights.tensors.contains("lm_head.weight");
  return Concat(
      "{", settings, R"("model_type": ")", type != nullptr ? type : NamesOf(family).model_type,
      R"(", "hidden_size": )", kWidth, R"(, "num_hidden_layers": )", kTransformerLayers,
      R"(, "num_attention_heads": )", kTransformerHeads, R"(, "num_key_value_heads": )", kKvHeads,
      R"(, "head_dim": )", kHeadSize, R"(, "max_position_embeddings": )", kTransformerContext,
      R"(, "num_local_experts": )", kExperts, R"(, "num_experts_per_tok": )", kActiveExperts,
      R"(, "rms_norm_eps": 1e-3)", tied ? R"(, "tie_word_embeddings": true})" : "}");
}

std::string RandomDecoder::WriteGguf(std::vector<GgufEntry> settings,
                                     const std::vector<TestTensor>& more_tensors) const {
  const Names names = {
      {"model.embed_tokens", "token_embd"},
      {"model.norm", "output_norm"},
      {"lm_head", "output"},
      {"input_layernorm", "attn_norm"},
      {"self_attn.q_proj", "attn_q"},
      {"self_attn.k_proj", "attn_k"},
      {"self_attn.v_proj", "attn_v"},
      {"self_attn.o_proj", "attn_output"},
      {"self_attn.q_norm", "attn_q_norm"},
      {"self_attn.k_norm", "attn_k_norm"},
      {"self_attn.sinks", "attn_sinks"},
      {"post_attention_layernorm", family < Family::kGemma3 ? "ffn_norm" : "post_attention_norm"},
      {"pre_feedforward_layernorm", "ffn_norm"},
      {"post_feedforward_layernorm", "post_ffw_norm"},
      {"mlp.gate_proj", "ffn_gate"},
      {"mlp.up_proj", "ffn_up"},
      {"mlp.down_proj", "ffn_down"},
      {"mlp.router", "ffn_gate_inp"},
      {"mlp.experts.gate_proj", "ffn_gate_exps"},
      {"mlp.experts.up_proj", "ffn_up_exps"},
      {"mlp.experts.down_proj", "ffn_down_exps"}};
  std::vector<TestTensor> tensors = more_tensors;
  for (const auto& [name, original] : weights.tensors) {
    RandomWeights::Tensor tensor = original;
    const bool rotated =
        name.find("q_proj") != std::string::npos || name.find("k_proj") != std::string::npos;
    if (rotated && family == Family::kLlama) InterleavePairs(tensor);
    tensors.push_back(
        MakeTensor(GgufName(name, "model.layers.", names), tensor.shape, tensor.values));
  }
  settings.push_back({"attention.head_count_kv", uint32_t{kKvHeads}});
  settings.push_back({"attention.key_length", uint32_t{kHeadSize}});
  settings.push_back({"attention.layer_norm_rms_epsilon", 1e-3F});
  if (family == Family::kGptOss) {
    settings.push_back({"expert_count", uint32_t{kExperts}});
    settings.push_back({"expert_used_count", uint32_t{kActiveExperts}});
  }
  const std::string architecture = NamesOf(family).gguf;
  return WriteTemporaryFile(architecture + ".gguf",
                            GgufBytes(WithSizes(architecture, settings), tensors));
}

RandomGpt2::RandomGpt2() {
  weights.AddLinear("wte", kTransformerVocabulary, kWidth);
  weights.AddLinear("wpe", kTransformerContext, kWidth);
  for (size_t layer = 0; layer < kTransformerLayers; ++layer) {
    const std::string block = Concat("h.", layer, ".");
    weights.AddNorm(block + "ln_1", kWidth);
    weights.AddLinear(block + "attn.c_attn", 3 * kWidth, kWidth, true);
    weights.AddLinear(block + "attn.c_proj", kWidth, kWidth, true);
    weights.AddNorm(block + "ln_2", kWidth);
    weights.AddLinear(block + "mlp.c_fc", kHidden, kWidth, true);
    weights.AddLinear(block + "mlp.c_proj", kWidth, kHidden, true);
  }
  weights.AddNorm("ln_f", kWidth);
}

std::string RandomGpt2::WriteFolder(const std::string& settings, const std::string& prefix) const {
  RandomWeights stored;
  for (const auto& [name, original] : weights.tensors) {
    RandomWeights::Tensor& tensor = stored.tensors[prefix + name] = original;
    if (name.starts_with("h.") && tensor.shape.size() == 2) Transpose(tensor);
  }
  return WriteModelFolder(
      Concat("{", settings, R"("model_type": "gpt2", "n_embd": )", kWidth, R"(, "n_layer": )",
             kTransformerLayers, R"(, "n_head": )", kTransformerHeads, R"(, "n_positions": )",
             kTransformerContext, R"(, "layer_norm_epsilon": 1e-3})"),
      stored.Encode());
}

std::string RandomGpt2::WriteGguf() const {
  const Names names = {
      {"wte", "token_embd"}, {"wpe", "position_embd"},    {"ln_f", "output_norm"},
      {"ln_1", "attn_norm"}, {"attn.c_attn", "attn_qkv"}, {"attn.c_proj", "attn_output"},
      {"ln_2", "ffn_norm"},  {"mlp.c_fc", "ffn_up"},      {"mlp.c_proj", "ffn_down"}};
  std::vector<TestTensor> tensors = weights.Encode();
  for (TestTensor& tensor : tensors) tensor.name = GgufName(tensor.name, "h.", names);
  return WriteTemporaryFile(
      "gpt2.gguf",
      GgufBytes(WithSizes("gpt2", {{"attention.layer_norm_epsilon", 1e-3F}}), tensors));
}

}  // namespace weft::test
