#include "src/files/model_file.h"

#include <filesystem>
#include <functional>
#include <numeric>
#include <utility>

#include "src/files/file_error.h"
#include "src/files/gguf.h"
#include "src/files/model_folder.h"
#include "src/files/printable.h"
#include "src/files/readers.h"
#include "src/quantization/format.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void RefuseAsModel(std::string_view contents) {
  RefuseKnownForeignFile(contents);
  RequireValid(!contents.starts_with('{'),
               "the file is JSON; for a Hugging Face model, name its folder");
  constexpr size_t kShown = 16;
  Fail(weft_status_file_invalid,
       "this is not a GGUF, safetensors, PyTorch or rwkv.cpp file; it starts with ",
       Quoted(contents.substr(0, kShown)));
}

}  // namespace

std::optional<Encoding> DetectEncoding(std::string_view contents) {
  using std::string_view_literals::operator""sv;
  if (contents.starts_with(gguf::kMagic)) return Encoding::kGguf;
  if (contents.starts_with("fmgg")) return Encoding::kRwkvBin;
  // The upper half of a 64-bit size, then the start of a JSON object.
  if (contents.size() > 4 && contents.substr(4).starts_with("\0\0\0\0{"sv)) {
    return Encoding::kSafetensors;
  }
  if (contents.starts_with("PK\x03\x04")) return Encoding::kPyTorch;
  return std::nullopt;
}

size_t FileTensor::ElementCount() const {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
}

size_t FileTensor::BytesAs(weft_datatype type) const {
  return type == weft_datatype_uint8 ? ElementCount()
                                     : RowCount() * GetFormat(type).Bytes(RowLength());
}

std::span<const std::byte> FileTensor::Read(std::vector<std::byte>& storage) const {
  if (!compute) return data;
  storage.resize(BytesAs(datatype));
  compute(storage);
  return storage;
}

ModelFile ModelFile::Open(const std::string& path) {
  if (IsFolder(path)) return ReadModelFolder(path);
  const auto file = std::make_shared<const MappedFile>(path);
  const std::optional<Encoding> encoding = DetectEncoding(file->text());
  if (encoding == Encoding::kGguf) return ReadGguf(file);
  if (encoding == Encoding::kRwkvBin) return ReadRwkvBin(file);
  if (encoding) return ReadCheckpointFile(file);
  return WithContext([&]() -> ModelFile { RefuseAsModel(file->text()); }, path);
}

ModelFile::ModelFile(std::string path, Container container, Metadata metadata,
                     std::vector<FileTensor> tensors)
    : path_(std::move(path)),
      container_(container),
      metadata_(std::move(metadata)),
      tensors_(std::move(tensors)) {
  for (const FileTensor& tensor : tensors_) {
    RequireValid(indices_.emplace(tensor.name, indices_.size()).second, path_, ": the tensor ",
                 Quoted(tensor.name), " appears twice");
  }
}

std::optional<std::string> ModelFile::FindCompanion(std::string_view name) const {
  const fs::path path = (IsFolder(path_) ? fs::path(path_) : fs::path(path_).parent_path()) / name;
  std::error_code ignored;
  return fs::exists(path, ignored) ? std::optional<std::string>(path) : std::nullopt;
}

const FileTensor& ModelFile::GetTensor(std::string_view name) const {
  RequireValid(!tensors_.empty(), path_, ": the file holds no weights");
  const auto found = indices_.find(name);
  if (found == indices_.end()) {
    throw MissingTensorError(Concat(path_, ": the tensor ", Quoted(name), " is missing"));
  }
  const FileTensor& tensor = tensors_[found->second];
  if (tensor.datatype == weft_datatype_invalid) {
    Fail(weft_status_unsupported_parameter, tensor.file->path(), ": the tensor ", Quoted(name),
         " has the type ", tensor.type_name, ", which is not supported");
  }
  return tensor;
}

}  // namespace weft
