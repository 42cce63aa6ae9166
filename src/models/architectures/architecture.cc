#include "src/models/architectures/architecture.h"

#include <array>
#include <set>
#include <string>

#include "src/files/gguf_metadata.h"
#include "src/models/architectures/rwkv_import.h"

namespace weft::models {

extern const Family kGemma3, kGpt2, kGptOss, kLlama, kQwen, kRwkv4, kRwkv5, kRwkv6, kRwkv7;

namespace {

// A family that registered itself instead would be left out of a static link.
constexpr std::array kFamilies = {&kGemma3, &kGpt2,  &kGptOss, &kLlama, &kQwen,
                                  &kRwkv4,  &kRwkv5, &kRwkv6,  &kRwkv7};

// `value` is what the setting `key` stands for.
const Architecture& Find(auto Architecture::*field, std::string_view value,
                         const Settings& settings, std::string_view key) {
  std::set<std::string_view> choices;
  for (const Family* family : kFamilies) {
    for (const Architecture& architecture : *family) {
      if (architecture.*field == value) return architecture;
      choices.insert(architecture.*field);
    }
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
  if (!architecture.imports_quantized) config.ExpectAbsent("quantization_config");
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
