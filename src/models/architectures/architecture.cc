#include "src/models/architectures/architecture.h"

#include <array>
#include <set>
#include <string>

#include "src/models/architectures/families.h"
#include "src/models/architectures/gguf_form.h"

namespace weft::models {
namespace {

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"gemma3", "gemma3", ImportMultimodalGemma3, BuildGemma3},
    {"gemma3", "gemma3_text", ImportGemma3, BuildGemma3},
    {"gpt-oss", "gpt_oss", ImportGptOss, BuildGptOss},
    {"gpt2", "gpt2", ImportGpt2, BuildGpt2},
    {"llama", "llama", ImportLlama, BuildLlama},
    {"llama", "ministral", ImportMistral, BuildLlama},
    {"llama", "mistral", ImportMistral, BuildLlama},
    {"qwen2", "qwen2", ImportQwen2, BuildQwen2},
    {"qwen3", "qwen3", ImportQwen3, BuildQwen3},
    {"rwkv4", "rwkv", ImportRwkv4, BuildRwkv4},
    {"rwkv5.1", "rwkv5", ImportRwkv5, BuildRwkv5},
    {"rwkv5.2", "rwkv5", ImportRwkv5, BuildRwkv5},
    {"rwkv6", "rwkv6", ImportRwkv6, BuildRwkv6},
    {"rwkv7", "rwkv7", ImportRwkv7, BuildRwkv7},
});

// `value` is what the setting `key` stands for.
const Architecture& Find(auto Architecture::*field, std::string_view value,
                         const Settings& settings, std::string_view key) {
  std::set<std::string_view> choices;
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.*field == value) return architecture;
    choices.insert(architecture.*field);
  }
  std::string advice;
  for (const std::string_view choice : choices) {
    advice += Concat(advice.empty() ? "Weft runs the architectures " : ", ", choice);
  }
  settings.Refuse(key, advice);
}

void RequireWeights(const ModelFile& file) {
  if (file.tensors().empty()) throw MissingTensorError(file.path() + ": the file holds no weights");
}

const Architecture& Import(Importer& importer) {
  constexpr std::string_view kKey = "model_type";
  RequireWeights(importer.file());
  const std::string_view rwkv = BlamingFile(importer.file(), [&] { return DetectRwkv(importer); });
  const Settings config = importer.config();
  const Architecture& architecture =
      rwkv.empty() ? Find(&Architecture::model_type, config.Get<std::string>(kKey), config, kKey)
                   : Find(&Architecture::name, rwkv, config, kKey);
  // Only gpt-oss has a quantized form that Weft reads.
  if (architecture.import != ImportGptOss) config.ExpectAbsent("quantization_config");
  BlamingFile(importer.file(), [&] { architecture.import(importer); });
  return architecture;
}

}  // namespace

Source OpenSource(const ModelFile& file) {
  if (file.container() == Container::kGguf) {
    RequireWeights(file);
    const Settings general(file.metadata());
    const auto name = general.Get<std::string_view>(kArchitectureKey);
    return {Find(&Architecture::name, name, general, kArchitectureKey), Checkpoint(file)};
  }
  Importer importer(file);
  const Architecture& architecture = Import(importer);
  return {architecture, importer.ToCheckpoint(architecture.name)};
}

size_t ReadVocabularySize(const ModelFile& file) {
  const Source source = OpenSource(file);
  return BlamingFile(file,
                     [&] { return source.checkpoint.Get("token_embd.weight").tensor.RowCount(); });
}

GgufModel ToGguf(const ModelFile& file) {
  Importer importer(file);
  return importer.ToGguf(Import(importer).name);
}

}  // namespace weft::models
