#include "src/files/rwkv_bin.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/files/byte_reader.h"
#include "src/files/readers.h"
#include "src/files/tensor_record.h"

namespace weft {
namespace rwkv_bin {
namespace {

// The ids are GGUF's, with Q4_1_O inserted.
constexpr uint32_t kQ41O = 4;
constexpr uint32_t kLastRetired = 6;
constexpr uint32_t kLastId = 16;

// The types of the old version that Weft reads, by id.
constexpr auto kOldTypes =
    std::to_array<std::string_view>({"f32", "f16", "q4_0_2023", "q4_1_2023", "q4_1_o"});

std::string_view NameOf(uint32_t id) {
  if (id > kLastId) Fail(weft_status_unsupported_parameter, "the type id ", id, " is unknown");
  return id == kQ41O ? kOldTypes[id] : GgmlTypeName(id > kQ41O ? id - 1 : id);
}

uint32_t IdOf(std::string_view type_name) {
  for (uint32_t id = 0; id <= kLastId; ++id) {
    if (NameOf(id) == type_name) return id;
  }
  Fail(weft_status_unsupported_parameter, "an rwkv.cpp file cannot hold the type ", type_name);
}

nlohmann::json Describe(const Header& header) {
  CheckVersion(header.version);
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

void CheckVersion(uint32_t version) {
  if (version != kOldVersion && version != kVersion) {
    Fail(weft_status_unsupported_parameter, "rwkv.cpp file version ", version,
         " is not supported; versions ", kOldVersion, " and ", kVersion, " are");
  }
}

std::string_view TypeName(uint32_t id, uint32_t version) {
  if (version == kOldVersion && id < kOldTypes.size()) return kOldTypes[id];
  const std::string_view name = NameOf(id);
  if (version == kOldVersion || (id >= kQ41O && id <= kLastRetired)) {
    Fail(weft_status_unsupported_parameter, "the ", name, " of file version ", version,
         " is retired; quantize the f16 or f32 model again");
  }
  return name;
}

void WriteHeader(const Metadata& dimensions, std::string_view type_name, AtomicFile& file) {
  const auto get = [&](const char* key) {
    return static_cast<uint32_t>(dimensions.Get<size_t>(key));
  };
  const uint32_t id = IdOf(type_name);
  const Header header = {kMagic,         id == kQ41O ? kOldVersion : kVersion,
                         get("n_vocab"), get("n_embed"),
                         get("n_layer"), id};
  file.Write(std::as_bytes(std::span(&header, 1)));
}

void WriteRecord(std::string_view name, std::string_view type_name, std::span<const size_t> shape,
                 AtomicFile& file) {
  std::vector<uint32_t> fields = {static_cast<uint32_t>(shape.size()),
                                  static_cast<uint32_t>(name.size()), IdOf(type_name)};
  fields.insert(fields.end(), shape.rbegin(), shape.rend());
  file.Write(std::as_bytes(std::span(fields)));
  file.Write(std::as_bytes(std::span(name)));
}

}  // namespace rwkv_bin

ModelFile ReadRwkvBin(const std::shared_ptr<const MappedFile>& file) {
  const std::string& path = file->path();
  ByteReader bytes(file->text());
  const auto header = WithContext([&] { return bytes.Read<rwkv_bin::Header>(); }, path);
  Metadata metadata(WithContext([&] { return rwkv_bin::Describe(header); }, path), path);
  auto tensors =
      WithContext([&] { return rwkv_bin::ReadTensors(bytes, header.version, file); }, path);
  return {path, Container::kRwkvBin, std::move(metadata), std::move(tensors)};
}

}  // namespace weft
