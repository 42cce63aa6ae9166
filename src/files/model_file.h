// One view of every model container: named tensors and metadata.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/base/error.h"
#include "src/files/mapped_file.h"
#include "src/files/metadata.h"
#include "weft.h"

namespace weft {

enum class Container : uint8_t {
  kGguf,         // Metadata: the file's key-values.
  kSafetensors,  // Metadata: the folder's config.json.
  kRwkvBin,      // Metadata: "version", "n_vocab", "n_embed", "n_layer" and "data_type" (a name).
};

// The container that a file with these contents claims to be, if any.
std::optional<Container> DetectContainer(std::string_view contents);

struct RetiredFormat;

struct FileTensor {
  std::string name;
  weft_datatype datatype = weft_datatype_invalid;  // A weight type, or invalid if Weft lacks it.
  std::string_view type_name;              // In lower case, also for a type that Weft lacks.
  std::vector<size_t> shape;               // Outermost first.
  std::span<const std::byte> data;         // Row-major, at any alignment.
  std::shared_ptr<const MappedFile> file;  // Keeps `data` alive.
  const RetiredFormat* retired = nullptr;  // If set, the layout of `data`.

  size_t ElementCount() const;
  // The values as `datatype`: `data` itself, or its conversion from a retired format in `storage`.
  std::span<const std::byte> Read(std::vector<std::byte>& storage) const;
  // Call once the data is copied, so that one copy stays resident. The data remains readable.
  void DropPages() const { file->DropPages(data); }
};

struct MissingTensorError : Error {
  explicit MissingTensorError(const std::string& message)
      : Error(weft_status_file_invalid, message) {}
};

// The message of every failure starts with the path of the file at fault.
class ModelFile {
 public:
  // `path` is a GGUF or rwkv.cpp file, a Hugging Face folder, or a safetensors file with a
  // config.json beside it. The contents decide which, not the name.
  static ModelFile Open(const std::string& path);

  // Fails if two tensors have one name.
  ModelFile(std::string path, Container container, Metadata metadata,
            std::vector<FileTensor> tensors);

  const std::string& path() const { return path_; }
  Container container() const { return container_; }
  const Metadata& metadata() const { return metadata_; }

  // The path of a file such as "tokenizer.json" in the model's folder, if it exists.
  std::optional<std::string> FindCompanion(std::string_view name) const;

  // Every tensor, whatever its type. A GGUF vocabulary has none.
  std::span<const FileTensor> tensors() const { return tensors_; }
  bool HasTensor(std::string_view name) const { return indices_.contains(name); }
  // Fails if the tensor is missing (MissingTensorError) or has a type that Weft lacks
  // (weft_status_unsupported_parameter).
  const FileTensor& GetTensor(std::string_view name) const;

 private:
  std::string path_;
  Container container_;
  Metadata metadata_;
  std::vector<FileTensor> tensors_;
  std::map<std::string, size_t, std::less<>> indices_;
};

}  // namespace weft
