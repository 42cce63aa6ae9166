// Safetensors: the size of a JSON header, that header, then the tensors' data.
#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>

#include "src/files/byte_reader.h"
#include "src/files/json.h"
#include "src/files/readers.h"
#include "src/files/tensor_record.h"

namespace weft {
namespace {

constexpr auto kDtypes = std::to_array<std::string_view>(
    {"BOOL",    "U8",      "I8",      "U16",     "I16",         "U32",        "I32", "U64",
     "I64",     "F16",     "BF16",    "F32",     "F64",         "C64",        "F4",  "F6_E2M3",
     "F6_E3M2", "F8_E4M3", "F8_E5M2", "F8_E8M0", "F8_E4M3FNUZ", "F8_E5M2FNUZ"});

std::string TypeName(std::string dtype) {
  if (std::ranges::count(kDtypes, dtype) == 0) {
    Fail(weft_status_unsupported_parameter, "the dtype ", Quoted(dtype), " is unknown");
  }
  for (char& c : dtype) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return dtype;
}

nlohmann::json ReadHeader(ByteReader& bytes) {
  const std::string_view text =
      bytes.ReadBytes(RequireAtMost(bytes.Read<uint64_t>(), kMaxJsonBytes, "the header's size"));
  nlohmann::json header = ParseJson(text);
  RequireValid(header.size() == OutlineJson(text).members, "a tensor appears twice in the header");
  header.erase("__metadata__");
  RequireAtMost(header.size(), kMaxTensors, "the tensor count");
  return header;
}

// The format leaves no room for another file's contents to hide in. The tensors do not overlap.
void RequireAllUsed(size_t data_bytes, const std::vector<FileTensor>& tensors) {
  for (const FileTensor& tensor : tensors) data_bytes -= tensor.data.size();
  RequireValid(data_bytes == 0, "the file has ", data_bytes, " bytes that belong to no tensor");
}

FileTensor ReadTensor(const std::string& name, const Metadata& entry,
                      const std::shared_ptr<const MappedFile>& file, size_t data_start) {
  const auto dtype = entry.Get<std::string>("dtype");
  TensorRecord record = {.name = name, .shape = entry.Get<std::vector<size_t>>("shape")};
  const auto range = entry.Get<std::vector<size_t>>("data_offsets");
  FileTensor tensor;
  const auto locate = [&] {
    RequireAtMost(name.size(), kMaxNameBytes, "the length of a name");
    RequireValid(range.size() == 2 && range[0] <= range[1], "data_offsets is not a range");
    record.type_name = TypeName(dtype);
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
  WithContext([&] { RequireAllUsed(bytes.remaining(), tensors); }, path);
  return tensors;
}

}  // namespace weft
