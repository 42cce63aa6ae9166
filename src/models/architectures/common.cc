#include "src/models/architectures/common.h"

#include <cstring>
#include <string>

namespace weft::models {
namespace {

constexpr std::string_view kActivation = "hidden_activation";

// GGUF has transformers' names.
weft_unary_operator ParseActivation(const Settings& settings, std::string_view key) {
  const auto name = settings.Get<std::string_view>(key);
  if (name == "silu" || name == "swish") return weft_unary_silu;
  if (name == "gelu") return weft_unary_gelu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return weft_unary_gelu_tanh;
  if (name == "relu") return weft_unary_relu;
  if (name == "relu2") return weft_unary_relu_squared;
  settings.Refuse(key);
}

bool AreEqual(const Parameter& a, const Parameter& b) {
  if (a.tensor.datatype != b.tensor.datatype || a.tensor.shape != b.tensor.shape) return false;
  const RowReader first(a);
  const RowReader second(b);
  const Bytes values = first.sources()[0];
  return std::memcmp(values.data(), second.sources()[0].data(), values.size()) == 0;
}

}  // namespace

std::vector<Mapping> MapBlocks(Importer& importer, std::string_view prefix) {
  std::vector<Mapping> blocks;
  for (size_t layer = 0; layer < importer.Count(kLayers); ++layer) {
    blocks.push_back({&importer, Concat("blk.", layer, "."), Concat(prefix, layer, ".")});
  }
  return blocks;
}

void ImportEmbeddings(Importer& importer, std::string_view embedding, std::string_view head) {
  const Mapping model = {&importer};
  model.Copy({{"token_embd", embedding}});
  importer.Set("vocab_size", importer.Outputs("token_embd"));  // For llama.cpp.
  // Like transformers, keep a head that was trained apart in spite of the setting.
  const std::string weight = Concat(head, ".weight");
  const bool tied = importer.config().Get<bool>("tie_word_embeddings", false) &&
                    (!model.Has(weight) ||
                     AreEqual(model.Read(weight), model.Read(Concat(embedding, ".weight"))));
  if (!tied) model.Copy({{"output", head}});
}

void ImportActivation(Importer& importer, std::string_view key) {
  ParseActivation(importer.config(), key);
  importer.Set(kActivation, importer.config().Get<std::string>(key));
}

weft_unary_operator ReadActivation(const Settings& settings, weft_unary_operator fallback) {
  return settings.Has(kActivation) ? ParseActivation(settings, kActivation) : fallback;
}

}  // namespace weft::models
