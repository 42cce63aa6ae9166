// One view of every model container: named tensors and metadata.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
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

// How one file stores its tensors.
enum class Encoding : uint8_t { kGguf, kSafetensors, kRwkvBin, kPyTorch };

// The encoding that a file with these contents claims to have, if any.
std::optional<Encoding> DetectEncoding(std::string_view contents);

// How a model names its tensors, and where its metadata comes from. The weights of the last two may
// be in safetensors or PyTorch files.
enum class Container : uint8_t {
  kGguf,             // The file's key-values.
  kRwkvBin,          // "version", "n_vocab", "n_embed", "n_layer" and "data_type" (a name).
  kHuggingFace,      // The folder's config.json.
  kStateDictionary,  // RWKV's own files, which have none.
};

struct FileTensor {
  std::string name;
  // A weight type, uint8, or invalid if Weft lacks the type.
  weft_datatype datatype = weft_datatype_invalid;
  std::string_view type_name;              // In lower case, also for a type that Weft lacks.
  std::vector<size_t> shape;               // Outermost first.
  std::span<const std::byte> data;         // As stored, at any alignment.
  std::shared_ptr<const MappedFile> file;  // Keeps `data` alive.
  // If set, `data` does not lie row-major as `datatype`, and this writes the values so.
  std::function<void(std::span<std::byte> values)> compute;

  size_t ElementCount() const;
  size_t RowLength() const { return shape.empty() ? 1 : shape.back(); }
  size_t RowCount() const { return ElementCount() / std::max<size_t>(RowLength(), 1); }
  size_t BytesAs(weft_datatype type) const;
  // The values, row-major as `datatype`: `data` itself, or what is computed in `storage`.
  std::span<const std::byte> Read(std::vector<std::byte>& storage) const;
  // Call once the data is copied, so that one copy stays resident. The data remains readable.
  void DropPages() const {
    if (file != nullptr) file->DropPages(data);
  }
};

struct MissingTensorError : Error {
  explicit MissingTensorError(const std::string& message)
      : Error(weft_status_file_invalid, message) {}
};

// The message of every failure starts with the path of the file at fault.
class ModelFile {
 public:
  // `path` is a GGUF file or any of its parts, an rwkv.cpp or PyTorch file, a Hugging Face folder
  // or a file of its weights. The contents decide which, not the name.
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
