#include "src/files/model_folder.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/printable.h"
#include "src/files/readers.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

std::set<std::string> FindWeightFiles(const fs::path& folder) {
  if (IsListed(folder / kWeightsFile)) return {kWeightsFile};
  if (IsListed(folder / kShardIndexFile)) return ReadShardNames(folder / kShardIndexFile);
  if (IsListed(folder / kPyTorchWeightsFile)) return {kPyTorchWeightsFile};
  if (IsListed(folder / kPyTorchShardIndexFile)) {
    return ReadShardNames(folder / kPyTorchShardIndexFile);
  }
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".gguf") || name.ends_with(".safetensors") || name.ends_with(".pth")) {
      Fail(weft_status_file_unreadable, folder.string(), ": the folder has no ", kWeightsFile,
           "; name one of its files, such as ", Quoted(name));
    }
  }
  if (error) {
    Fail(weft_status_file_unreadable, folder.string(),
         ": cannot list the folder: ", error.message());
  }
  Fail(weft_status_file_unreadable, folder.string(), ": the folder has neither ", kWeightsFile,
       " nor ", kPyTorchWeightsFile, ", whole or in shards");
}

std::vector<FileTensor> ReadWeights(const std::shared_ptr<const MappedFile>& file) {
  const std::optional<Encoding> encoding = DetectEncoding(file->text());
  if (encoding == Encoding::kSafetensors) return ReadSafetensors(file);
  if (encoding == Encoding::kPyTorch) return ReadPyTorch(file);
  WithContext([&] { RefuseKnownForeignFile(file->text()); }, file->path());
  Fail(weft_status_file_invalid, file->path(), ": this is not a safetensors or PyTorch file");
}

ModelFile ReadShards(const std::string& path, const fs::path& folder,
                     const std::set<std::string>& names) {
  std::vector<FileTensor> tensors;
  for (const std::string& name : names) {
    const auto file = std::make_shared<const MappedFile>(folder / name);
    for (FileTensor& tensor : ReadWeights(file)) tensors.push_back(std::move(tensor));
    WithContext([&] { RequireAtMost(tensors.size(), kMaxTensors, "the tensor count"); }, path);
  }
  return {path, Container::kHuggingFace, Metadata::FromJsonFile(folder / kConfigFile),
          std::move(tensors)};
}

}  // namespace

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool IsListed(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::set<std::string> ReadShardNames(const std::string& index_path) {
  const auto weight_map = Metadata::FromJsonFile(index_path).Get<Metadata>("weight_map");
  std::set<std::string> names;
  for (const std::string& tensor : weight_map.Keys()) {
    names.insert(weight_map.Get<std::string>(tensor));
  }
  WithContext([&] { RequireAtMost(names.size(), kMaxFiles, "the number of shards"); }, index_path);
  for (const std::string& name : names) {
    RequireValid(name.find('/') == std::string::npos && Abridged(name) == name, index_path, ": ",
                 Quoted(name), " is not a plain file name");
  }
  return names;
}

ModelFile ReadModelFolder(const std::string& folder) {
  return ReadShards(folder, folder, FindWeightFiles(folder));
}

ModelFile ReadCheckpointFile(const std::shared_ptr<const MappedFile>& file) {
  const fs::path path = file->path();
  const fs::path folder = path.parent_path();
  for (const char* index : {kShardIndexFile, kPyTorchShardIndexFile}) {
    if (!IsListed(folder / index)) continue;
    const std::set<std::string> names = ReadShardNames(folder / index);
    if (names.contains(path.filename())) return ReadShards(path, folder, names);
  }
  std::vector<FileTensor> tensors = ReadWeights(file);
  // No config.json describes RWKV's own files, though they may lie beside one.
  const auto is_rwkv = [](const FileTensor& tensor) { return tensor.name == "emb.weight"; };
  if (std::ranges::any_of(tensors, is_rwkv)) {
    return {path, Container::kStateDictionary, Metadata(nlohmann::json::object(), path),
            std::move(tensors)};
  }
  if (!IsListed(folder / kConfigFile)) {
    Fail(weft_status_file_unreadable, file->path(), ": the file needs a ", kConfigFile,
         " beside it, as it is not one of RWKV's own");
  }
  return {path, Container::kHuggingFace, Metadata::FromJsonFile(folder / kConfigFile),
          std::move(tensors)};
}

}  // namespace weft
