// GGUF: counts, key-values, a list of tensors, then their aligned data.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/base/arithmetic.h"
#include "src/files/byte_reader.h"
#include "src/files/printable.h"
#include "src/files/readers.h"
#include "src/files/tensor_record.h"

namespace weft {
namespace {

using Json = nlohmann::json;

enum class ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};

// Everything before the tensors' data.
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view contents) : bytes_(contents) {}

  size_t position() const { return bytes_.position(); }

  Json ReadKeyValues() {
    bytes_.Read<uint32_t>();  // The magic number.
    CheckVersion(bytes_.Read<uint32_t>());
    tensor_count_ = RequireAtMost(bytes_.Read<uint64_t>(), kMaxTensors, "the tensor count");
    const size_t count = RequireAtMost(bytes_.Read<uint64_t>(), kMaxGgufKeys, "the key count");
    Json::object_t values;
    for (size_t i = 0; i < count; ++i) {
      const std::string_view key = bytes_.ReadName(bytes_.Read<uint64_t>());
      Json value = WithContext([&] { return ReadValue(); }, "key ", Quoted(key));
      RequireValid(values.emplace(key, std::move(value)).second, "the key ", Quoted(key),
                   " appears twice");
    }
    return values;
  }

  std::vector<TensorRecord> ReadTensorRecords() {
    std::vector<TensorRecord> records;
    while (records.size() < tensor_count_) {
      TensorRecord& record = records.emplace_back();
      record.name = bytes_.ReadName(bytes_.Read<uint64_t>());
      InTensor(record.name, [&] {
        record.shape = bytes_.ReadShape<uint64_t>(bytes_.Read<uint32_t>());
        record.type_name = GgmlTypeName(bytes_.Read<uint32_t>());
        record.offset = bytes_.Read<uint64_t>();
      });
    }
    return records;
  }

 private:
  static void CheckVersion(uint32_t version) {
    if (version != 0 && version % 0x10000 == 0) {
      Fail(weft_status_unsupported_parameter, "big-endian GGUF is not supported");
    }
    if (version != 2 && version != 3) {
      Fail(weft_status_unsupported_parameter, "GGUF version ", version,
           " is not supported; versions 2 and 3 are");
    }
  }

  Json ReadValue() {
    const auto type = bytes_.Read<ValueType>();
    if (type != ValueType::kArray) return ReadScalar(type);
    const auto item_type = bytes_.Read<ValueType>();
    const size_t count = RequireAtMost(bytes_.Read<uint64_t>(), kMaxMetadataValues, "the length");
    item_count_ =
        RequireAtMost(item_count_ + count, kMaxMetadataValues, "the length of all arrays");
    Json::array_t items;
    items.reserve(std::min(count, bytes_.remaining()));
    while (items.size() < count) items.push_back(ReadScalar(item_type));
    return items;
  }

  Json ReadScalar(ValueType type) {
    switch (type) {
      case ValueType::kU8:
        return bytes_.Read<uint8_t>();
      case ValueType::kI8:
        return bytes_.Read<int8_t>();
      case ValueType::kU16:
        return bytes_.Read<uint16_t>();
      case ValueType::kI16:
        return bytes_.Read<int16_t>();
      case ValueType::kU32:
        return bytes_.Read<uint32_t>();
      case ValueType::kI32:
        return bytes_.Read<int32_t>();
      case ValueType::kU64:
        return bytes_.Read<uint64_t>();
      case ValueType::kI64:
        return bytes_.Read<int64_t>();
      case ValueType::kF32:
        return bytes_.Read<float>();
      case ValueType::kF64:
        return bytes_.Read<double>();
      case ValueType::kBool:
        return bytes_.Read<uint8_t>() != 0;
      case ValueType::kString:
        return ReadString();
      case ValueType::kArray:
        Fail(weft_status_unsupported_parameter, "arrays of arrays are not supported");
    }
    Fail(weft_status_file_invalid, "the value type ", static_cast<uint32_t>(type), " is unknown");
  }

  std::string_view ReadString() {
    const size_t size =
        RequireAtMost(bytes_.Read<uint64_t>(), kMaxMetadataBytes, "a string's size");
    RequireAtMost(position() + size, kMaxMetadataBytes, "the size of the key-values");
    return bytes_.ReadBytes(size);
  }

  ByteReader bytes_;
  size_t tensor_count_ = 0;
  size_t item_count_ = 0;
};

std::vector<FileTensor> ReadTensors(HeaderReader& header, size_t alignment,
                                    const std::shared_ptr<const MappedFile>& file) {
  RequireValid(std::has_single_bit(alignment), "the alignment ", alignment,
               " is not a power of two");
  const std::vector<TensorRecord> records = header.ReadTensorRecords();
  const size_t data_start = RoundUp(header.position(), alignment);
  std::vector<FileTensor> tensors;
  tensors.reserve(records.size());
  for (const TensorRecord& record : records) {
    InTensor(record.name, [&] {
      RequireValid(record.offset % alignment == 0, "the offset ", record.offset,
                   " is not a multiple of the alignment, ", alignment);
      tensors.push_back(LocateTensor(record, file, data_start));
    });
  }
  SortByOffset(tensors);
  return tensors;
}

}  // namespace

ModelFile ReadGguf(const std::shared_ptr<const MappedFile>& file) {
  const std::string& path = file->path();
  HeaderReader header(file->text());
  Metadata metadata(WithContext([&] { return header.ReadKeyValues(); }, path), path);
  if (const auto parts = metadata.Get<size_t>("split.count", 1); parts > 1) {
    Fail(weft_status_unsupported_parameter, path, ": the file is one of ", parts,
         " parts, and split GGUF is not supported; join them with 'llama-gguf-split --merge'");
  }
  constexpr size_t kDefaultAlignment = 32;
  const auto alignment = metadata.Get<size_t>("general.alignment", kDefaultAlignment);
  auto tensors = WithContext([&] { return ReadTensors(header, alignment, file); }, path);
  file->DropPages(file->bytes().first(header.position()));
  return {path, Container::kGguf, std::move(metadata), std::move(tensors)};
}

}  // namespace weft
