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
  constexpr size_t kSize = RandomLlama::kHeadSize;
  const std::vector<float> original = tensor.values;
  const size_t columns = original.size() / tensor.shape[0];
  for (size_t row = 0; row < tensor.shape[0]; ++row) {
    const size_t source = row - row % kSize + row % kSize / 2 + row % 2 * kSize / 2;
    std::copy_n(&original[source * columns], columns, &tensor.values[row * columns]);
  }
}

void Transpose(RandomWeights::Tensor& tensor) {
  const std::vector<float> original = tensor.values;
  const size_t rows = tensor.shape[0];
  const size_t columns = tensor.shape[1];
  for (size_t i = 0; i < original.size(); ++i) {
    tensor.values[i % columns * rows + i / columns] = original[i];
  }
  tensor.shape = {columns, rows};
}

}  // namespace

RandomLlama::RandomLlama(bool tied, bool biases) {
  weights.AddLinear("model.embed_tokens", kTransformerVocabulary, kWidth);
  for (size_t layer = 0; layer < kTransformerLayers; ++layer) {
    const std::string block = Concat("model.layers.", layer, ".");
    weights.AddNorm(block + "input_layernorm", kWidth, false);
    weights.AddLinear(block + "self_attn.q_proj", kTransformerHeads * kHeadSize, kWidth, biases);
    weights.AddLinear(block + "self_attn.k_proj", kKvHeads * kHeadSize, kWidth, biases);
    weights.AddLinear(block + "self_attn.v_proj", kKvHeads * kHeadSize, kWidth, biases);
    weights.AddLinear(block + "self_attn.o_proj", kWidth, kTransformerHeads * kHeadSize, biases);
    weights.AddNorm(block + "post_attention_layernorm", kWidth, false);
    weights.AddLinear(block + "mlp.gate_proj", kHidden, kWidth, biases);
    weights.AddLinear(block + "mlp.up_proj", kHidden, kWidth, biases);
    weights.AddLinear(block + "mlp.down_proj", kWidth, kHidden, biases);
  }
  weights.AddNorm("model.norm", kWidth, false);
  if (!tied) weights.AddLinear("lm_head", kTransformerVocabulary, kWidth);
}

std::string RandomLlama::WriteFolder(const std::string& settings, const char* type) const {
  const bool tied = !weights.tensors.contains("lm_head.weight");
  return WriteModelFolder(
      Concat("{", settings, R"("model_type": ")", type, R"(", "hidden_size": )", kWidth,
             R"(, "num_hidden_layers": )", kTransformerLayers, R"(, "num_attention_heads": )",
             kTransformerHeads, R"(, "num_key_value_heads": )", kKvHeads, R"(, "head_dim": )",
             kHeadSize, R"(, "max_position_embeddings": )", kTransformerContext,
             R"(, "rms_norm_eps": 1e-3)", tied ? R"(, "tie_word_embeddings": true})" : "}"),
      weights.Encode());
}

std::string RandomLlama::WriteGguf(std::vector<GgufEntry> settings,
                                   const std::vector<TestTensor>& more_tensors) const {
  const Names names = {{"model.embed_tokens", "token_embd"},
                       {"model.norm", "output_norm"},
                       {"lm_head", "output"},
                       {"input_layernorm", "attn_norm"},
                       {"self_attn.q_proj", "attn_q"},
                       {"self_attn.k_proj", "attn_k"},
                       {"self_attn.v_proj", "attn_v"},
                       {"self_attn.o_proj", "attn_output"},
                       {"post_attention_layernorm", "ffn_norm"},
                       {"mlp.gate_proj", "ffn_gate"},
                       {"mlp.up_proj", "ffn_up"},
                       {"mlp.down_proj", "ffn_down"}};
  std::vector<TestTensor> tensors = more_tensors;
  for (const auto& [name, original] : weights.tensors) {
    RandomWeights::Tensor tensor = original;
    if (name.find("q_proj") != std::string::npos || name.find("k_proj") != std::string::npos) {
      InterleavePairs(tensor);
    }
    tensors.push_back(
        MakeTensor(GgufName(name, "model.layers.", names), tensor.shape, tensor.values));
  }
  settings.push_back({"attention.head_count_kv", uint32_t{kKvHeads}});
  settings.push_back({"attention.key_length", uint32_t{kHeadSize}});
  settings.push_back({"attention.layer_norm_rms_epsilon", 1e-3F});
  return WriteTemporaryFile("llama.gguf", GgufBytes(WithSizes("llama", settings), tensors));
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
