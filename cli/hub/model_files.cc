#include "cli/hub/model_files.h"

#include <array>
#include <initializer_list>
#include <set>

#include "src/files/gguf.h"
#include "src/files/model_folder.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

struct WeightFiles {
  const char* whole;
  const char* index;
};

// In the order in which the loader prefers them.
constexpr std::array<WeightFiles, 2> kWeightFiles = {
    {{kWeightsFile, kShardIndexFile}, {kPyTorchWeightsFile, kPyTorchShardIndexFile}}};

void ObtainListed(const FileSource& source, const fs::path& folder,
                  std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (source.lists(folder / name)) source.obtain(folder / name);
  }
}

void ObtainSettings(const FileSource& source, const fs::path& folder) {
  ObtainListed(source, folder,
               {kConfigFile, kGenerationConfigFile, kTokenizerConfigFile, kTemplateFile,
                kTemplateConfigFile});
  for (const char* name : kTokenizerFiles) {
    if (!source.lists(folder / name)) continue;
    source.obtain(folder / name);
    return;
  }
}

void ObtainShards(const FileSource& source, const fs::path& folder,
                  const std::set<std::string>& names) {
  for (const std::string& name : names) source.obtain(folder / name);
}

void ObtainCheckpointCompanions(const FileSource& source, const fs::path& file) {
  const fs::path folder = file.parent_path();
  if (source.lists(folder / kConfigFile)) ObtainSettings(source, folder);
  ObtainListed(source, folder, {kWorldVocabularyFile, "20B_tokenizer.json"});
  for (const WeightFiles& kind : kWeightFiles) {
    if (file.extension() != fs::path(kind.whole).extension()) continue;
    if (!source.lists(folder / kind.index)) continue;
    const std::set<std::string> shards = ReadShardNames(source.obtain(folder / kind.index));
    if (shards.contains(file.filename())) ObtainShards(source, folder, shards);
  }
}

}  // namespace

bool ObtainFolder(const FileSource& source) {
  for (const WeightFiles& kind : kWeightFiles) {
    if (!source.lists(kind.whole) && !source.lists(kind.index)) continue;
    source.obtain(kConfigFile);
    ObtainSettings(source, "");
    ObtainShards(source, "",
                 source.lists(kind.whole) ? std::set<std::string>{kind.whole}
                                          : ReadShardNames(source.obtain(kind.index)));
    return true;
  }
  return false;
}

void ObtainFile(const FileSource& source, const std::string& name) {
  const bool is_checkpoint =
      name.ends_with(".safetensors") || name.ends_with(".pth") || name.ends_with(".bin");
  if (is_checkpoint && source.lists(name)) ObtainCheckpointCompanions(source, name);
  source.obtain(name);
  for (const std::string& part : gguf::PartPaths(name)) source.obtain(part);
}

}  // namespace weft
