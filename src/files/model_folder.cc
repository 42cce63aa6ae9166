#include "src/files/model_folder.h"

#include <filesystem>
#include <utility>

#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/printable.h"
#include "src/files/readers.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

// A broken link counts, so that opening it names the real fault.
bool IsListed(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::set<std::string> FindWeightFiles(const fs::path& folder) {
  if (IsListed(folder / kWeightsFile)) return {kWeightsFile};
  if (IsListed(folder / kShardIndexFile)) return ReadShardNames(folder / kShardIndexFile);
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".gguf") || name.ends_with(".safetensors")) {
      Fail(weft_status_file_unreadable, folder.string(), ": the folder has no ", kWeightsFile,
           "; name one of its files, such as ", Quoted(name));
    }
  }
  if (error) {
    Fail(weft_status_file_unreadable, folder.string(),
         ": cannot list the folder: ", error.message());
  }
  Fail(weft_status_file_unreadable, folder.string(), ": the folder has neither ", kWeightsFile,
       " nor ", kShardIndexFile, "; PyTorch weights need converting to safetensors");
}

}  // namespace

std::set<std::string> ReadShardNames(const std::string& index_path) {
  const auto weight_map = Metadata::FromJsonFile(index_path).Get<Metadata>("weight_map");
  std::set<std::string> names;
  for (const std::string& tensor : weight_map.Keys()) {
    names.insert(weight_map.Get<std::string>(tensor));
  }
  for (const std::string& name : names) {
    RequireValid(name.find('/') == std::string::npos && Abridged(name) == name, index_path, ": ",
                 Quoted(name), " is not a plain file name");
  }
  return names;
}

ModelFile ReadModelFolder(const std::string& folder) {
  std::vector<FileTensor> tensors;
  for (const std::string& name : FindWeightFiles(folder)) {
    const auto file = std::make_shared<const MappedFile>(fs::path(folder) / name);
    for (FileTensor& tensor : ReadSafetensors(file)) tensors.push_back(std::move(tensor));
    WithContext([&] { RequireAtMost(tensors.size(), kMaxTensors, "the tensor count"); }, folder);
  }
  return {folder, Container::kSafetensors, Metadata::FromJsonFile(fs::path(folder) / kConfigFile),
          std::move(tensors)};
}

ModelFile ReadSafetensorsWithConfig(const std::shared_ptr<const MappedFile>& file) {
  std::vector<FileTensor> tensors = ReadSafetensors(file);
  const fs::path config = fs::path(file->path()).replace_filename(kConfigFile);
  if (!IsListed(config)) {
    Fail(weft_status_file_unreadable, file->path(), ": a safetensors file needs a ", kConfigFile,
         " beside it");
  }
  return {file->path(), Container::kSafetensors, Metadata::FromJsonFile(config),
          std::move(tensors)};
}

}  // namespace weft
