// Llama (Touvron et al., 2023), and Mistral (Jiang et al., 2023), which adds a sliding window.

#include "src/models/architectures/decoder.h"
#include "src/models/checkpoint/transforms.h"

namespace weft::models {
namespace {

Dimensions BuildLlama(const Module& model) {
  const Decoder decoder(model);
  const Rotation rotation = DefineRotation(model, decoder.head_size, {.interleaved = true});
  Value x = decoder.embeddings.EmbedTokens();
  for (const Block& block : decoder.blocks) {
    x = block.Residual(x) + block.Attend(block.Project(block.Norm("attn_norm", x)), rotation);
    x = x + block.FeedForward(block.Norm("ffn_norm", x), weft_unary_silu);
  }
  return decoder.Finish(x);
}

// ---- From a Hugging Face folder ----

// GGUF orders the channels of each query and key head so that RoPE's pairs lie side by side.
void InterleavePairs(Importer& importer) {
  const size_t size = importer.Count(kHeadSize);
  const auto source_of = [size](size_t i) {
    return i - i % size + i % size / 2 + i % size % 2 * (size / 2);
  };
  const auto check = [size](const FileTensor& tensor, size_t channels) {
    if (channels % size != 0) RejectShape(tensor, Concat("heads of ", size, " channels"));
  };
  for (const char* name : {"attn_q", "attn_k"}) {
    importer.Change(Concat(name, ".weight"), [&](const FileTensor& weight) {
      check(weight, weight.RowCount());
      return PermutedRows(weight, source_of);
    });
    importer.Change(Concat(name, ".bias"), [&](const FileTensor& bias) {
      check(bias, bias.ElementCount());
      return Gathered(bias, {bias.ElementCount()}, source_of);
    });
  }
}

void ImportLlama(Importer& importer) {
  for (const Mapping& block : ImportDecoder(importer, BiasUnlessOff(importer, "attention_bias"))) {
    block.Copy({{"ffn_norm", "post_attention_layernorm"}});
  }
  ImportFeedForward(importer, "hidden_act", BiasUnlessOff(importer, "mlp_bias"));
  ImportRope(importer);
  InterleavePairs(importer);
}

void ImportMistral(Importer& importer) {
  importer.AddDefaults(
      R"({"num_key_value_heads": 8, "max_position_embeddings": 131072, "sliding_window": 4096})");
  ImportLlama(importer);
  ImportWindows(importer, [](size_t /*layer*/) { return true; });
}

constexpr Architecture kArchitectures[] = {
    {"llama", "llama", ImportLlama, BuildLlama},
    {"llama", "ministral", ImportMistral, BuildLlama},
    {"llama", "mistral", ImportMistral, BuildLlama},
};

}  // namespace

extern constexpr Family kLlama = kArchitectures;

}  // namespace weft::models
