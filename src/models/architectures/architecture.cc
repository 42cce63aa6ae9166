#include "src/models/architectures/architecture.h"

#include <string>

#include "src/base/error.h"
#include "src/models/architectures/settings.h"
#include "src/models/architectures/tensor_names.h"

namespace weft::models {
namespace {

Architecture Rwkv(const char* name, Dimensions (*build)(const Module&),
                  std::span<const Rename> renames = {}) {
  return {name, build, "emb.weight", renames};
}

Architecture Llama(std::span<const Rename> renames) {
  return {"llama", BuildLlama, "model.embed_tokens.weight", renames};
}

Architecture Gpt2(std::span<const Rename> renames) {
  return {"gpt2", BuildGpt2, "transformer.wte.weight", renames};
}

// The format has no field for the version.
Architecture DetectInRwkvBin(const ModelFile& file) {
  const auto has = [&](const char* name) { return file.HasTensor(Concat("blocks.0.att.", name)); };
  if (has("r_k")) return Rwkv("rwkv7", BuildRwkv7);
  if (has("time_maa_x")) return Rwkv("rwkv6", BuildRwkv6);
  if (has("ln_x.weight")) return Rwkv(has("gate.weight") ? "rwkv5.2" : "rwkv5.1", BuildRwkv5);
  return Rwkv("rwkv4", BuildRwkv4);
}

Architecture DetectInGguf(const ModelFile& file) {
  constexpr std::string_view kKey = "general.architecture";
  const auto name = file.metadata().Get<std::string_view>(kKey);
  if (name == "rwkv7") return Rwkv("rwkv7", BuildRwkv7, kRwkv7GgufNames);
  if (name == "llama") return Llama(kLlamaGgufNames);
  if (name == "gpt2") return Gpt2(kGpt2GgufNames);
  RefuseSetting(file.metadata(), kKey, "from GGUF, Weft runs gpt2, llama and rwkv7");
}

Architecture DetectInFolder(const ModelFile& file) {
  const Metadata& config = file.metadata();
  if (config.Has("quantization_config")) RefuseSetting(config, "quantization_config");
  const auto name = config.Get<std::string_view>("model_type");
  if (name == "llama" || name == "mistral") return Llama({});
  if (name == "gpt2") return file.HasTensor("wte.weight") ? Gpt2(kBareGpt2Names) : Gpt2({});
  RefuseSetting(config, "model_type",
                "from a folder, Weft runs the architectures gpt2, llama and mistral");
}

}  // namespace

Architecture DetectArchitecture(const ModelFile& file) {
  if (file.tensors().empty()) {
    throw MissingTensorError(file.path() + ": the file holds no weights");
  }
  if (file.container() == Container::kRwkvBin) return DetectInRwkvBin(file);
  return file.container() == Container::kGguf ? DetectInGguf(file) : DetectInFolder(file);
}

size_t ReadVocabularySize(const ModelFile& file) {
  const Architecture architecture = DetectArchitecture(file);
  return Checkpoint(file, architecture.renames).Rows(std::string(architecture.embedding));
}

}  // namespace weft::models
