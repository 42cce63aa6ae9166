// rwkv.cpp's container: a header, then tensors up to the end of the file, each after its record.
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/files/byte_reader.h"
#include "src/files/readers.h"
#include "src/files/tensor_record.h"

namespace weft {
namespace {

// The versions differ only in their quantized blocks.
constexpr uint32_t kOldVersion = 100;
constexpr uint32_t kVersion = 101;

struct Header {
  uint32_t magic;
  uint32_t version;
  uint32_t n_vocab;
  uint32_t n_embed;
  uint32_t n_layer;
  uint32_t type_id;
};

// The ids are GGUF's, with Q4_1_O inserted.
std::string_view TypeName(uint32_t id, uint32_t version) {
  constexpr uint32_t kF16 = 1;
  constexpr uint32_t kQ41O = 4;
  constexpr uint32_t kLastRetired = 6;
  constexpr uint32_t kLast = 16;
  if (id > kLast) Fail(weft_status_unsupported_parameter, "the type id ", id, " is unknown");
  const std::string_view name = id == kQ41O ? "q4_1_o" : GgmlTypeName(id > kQ41O ? id - 1 : id);
  constexpr const char* kAdvice = " is retired; quantize the f16 or f32 model again";
  if (id >= kQ41O && id <= kLastRetired) {
    Fail(weft_status_unsupported_parameter, "the type ", name, kAdvice);
  }
  if (id > kF16 && version == kOldVersion) {
    Fail(weft_status_unsupported_parameter, "the ", name, " of file version ", version, kAdvice);
  }
  return name;
}

nlohmann::json Describe(const Header& header) {
  if (header.version != kOldVersion && header.version != kVersion) {
    Fail(weft_status_unsupported_parameter, "rwkv.cpp file version ", header.version,
         " is not supported; versions ", kOldVersion, " and ", kVersion, " are");
  }
  return {{"version", header.version},
          {"n_vocab", header.n_vocab},
          {"n_embed", header.n_embed},
          {"n_layer", header.n_layer},
          {"data_type", TypeName(header.type_id, header.version)}};
}

std::vector<FileTensor> ReadTensors(ByteReader& bytes, uint32_t version,
                                    const std::shared_ptr<const MappedFile>& file) {
  std::vector<FileTensor> tensors;
  while (bytes.remaining() > 0) {
    RequireAtMost(tensors.size() + 1, kMaxTensors, "the tensor count");
    const auto rank = bytes.Read<uint32_t>();
    const auto name_length = bytes.Read<uint32_t>();
    const auto type_id = bytes.Read<uint32_t>();
    RequireValid(rank > 0, "a tensor has rank 0");
    TensorRecord record;
    record.shape = bytes.ReadShape<uint32_t>(rank);
    record.name = bytes.ReadName(name_length);
    InTensor(record.name, [&] {
      record.type_name = TypeName(type_id, version);
      tensors.push_back(LocateTensor(record, file, bytes.position()));
    });
    bytes.ReadBytes(tensors.back().data.size());
  }
  return tensors;
}

}  // namespace

ModelFile ReadRwkvBin(const std::shared_ptr<const MappedFile>& file) {
  const std::string& path = file->path();
  ByteReader bytes(file->text());
  const auto header = WithContext([&] { return bytes.Read<Header>(); }, path);
  Metadata metadata(WithContext([&] { return Describe(header); }, path), path);
  auto tensors = WithContext([&] { return ReadTensors(bytes, header.version, file); }, path);
  return {path, Container::kRwkvBin, std::move(metadata), std::move(tensors)};
}

}  // namespace weft
