// Safetensors: the size of a JSON header, that header, then the tensors' data.
#include <cstdint>
#include <nlohmann/json.hpp>

#include "src/files/byte_reader.h"
#include "src/files/json.h"
#include "src/files/readers.h"
#include "src/files/tensor_record.h"

namespace weft {
namespace {

std::string LowerCase(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

nlohmann::json ReadHeader(ByteReader& bytes) {
  const size_t size = RequireAtMost(bytes.Read<uint64_t>(), kMaxMetadataBytes, "the header's size");
  nlohmann::json header = ParseJson(bytes.ReadBytes(size));
  header.erase("__metadata__");
  RequireAtMost(header.size(), kMaxTensors, "the tensor count");
  return header;
}

FileTensor ReadTensor(const std::string& name, const Metadata& entry,
                      const std::shared_ptr<const MappedFile>& file, size_t data_start) {
  TensorRecord record{name, LowerCase(entry.Get<std::string>("dtype")),
                      entry.Get<std::vector<size_t>>("shape")};
  const auto range = entry.Get<std::vector<size_t>>("data_offsets");
  FileTensor tensor;
  const auto locate = [&] {
    RequireAtMost(name.size(), kMaxNameBytes, "the length of a name");
    RequireValid(range.size() == 2 && range[0] <= range[1], "data_offsets is not a range");
    record.offset = range[0];
    tensor = LocateTensor(record, file, data_start);
    RequireValid(tensor.data.size() == range[1] - range[0], "the shape needs ", tensor.data.size(),
                 " bytes, but data_offsets spans ", range[1] - range[0]);
  };
  WithContext([&] { InTensor(name, locate); }, file->path());
  return tensor;
}

}  // namespace

std::vector<FileTensor> ReadSafetensors(const std::shared_ptr<const MappedFile>& file) {
  const std::string& path = file->path();
  ByteReader bytes(file->text());
  const Metadata header(WithContext([&] { return ReadHeader(bytes); }, path), path);
  std::vector<FileTensor> tensors;
  for (const std::string& name : header.Keys()) {
    tensors.push_back(ReadTensor(name, header.Get<Metadata>(name), file, bytes.position()));
  }
  WithContext([&] { SortByOffset(tensors); }, path);
  return tensors;
}

}  // namespace weft
