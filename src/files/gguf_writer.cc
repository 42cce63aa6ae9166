#include <array>
#include <type_traits>

#include "src/base/arithmetic.h"
#include "src/files/gguf.h"
#include "src/files/gguf_metadata.h"
#include "src/files/tensor_record.h"

namespace weft {
namespace {

using gguf::ValueType;

constexpr uint32_t kVersion = 3;

template <class T>
void Append(std::string& bytes, const T& value) {
  if constexpr (std::is_scalar_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  } else {
    Append<uint64_t>(bytes, value.size());
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      bytes += value;
    } else {
      for (const auto& item : value) Append(bytes, item);
    }
  }
}

// A string or a vector starts with its length.
std::string Encode(const auto&... values) {
  std::string bytes;
  (Append(bytes, values), ...);
  return bytes;
}

void WritePadding(size_t size, AtomicFile& file) {
  constexpr std::array<std::byte, gguf::kDefaultAlignment> kZeros{};
  file.Write(std::span(kZeros).first(RoundUp(size, kZeros.size()) - size));
}

}  // namespace

void GgufMetadata::Set(std::string_view key, bool value) {
  entries_[std::string(key)] = Encode(ValueType::kBool, value);
}
void GgufMetadata::Set(std::string_view key, uint32_t value) {
  entries_[std::string(key)] = Encode(ValueType::kU32, value);
}
void GgufMetadata::Set(std::string_view key, int32_t value) {
  entries_[std::string(key)] = Encode(ValueType::kI32, value);
}
void GgufMetadata::Set(std::string_view key, float value) {
  entries_[std::string(key)] = Encode(ValueType::kF32, value);
}
void GgufMetadata::Set(std::string_view key, std::string_view value) {
  entries_[std::string(key)] = Encode(ValueType::kString, value);
}
void GgufMetadata::Set(std::string_view key, const std::vector<std::string>& values) {
  entries_[std::string(key)] = Encode(ValueType::kArray, ValueType::kString, values);
}
void GgufMetadata::Set(std::string_view key, const std::vector<int32_t>& values) {
  entries_[std::string(key)] = Encode(ValueType::kArray, ValueType::kI32, values);
}
void GgufMetadata::Set(std::string_view key, const std::vector<float>& values) {
  entries_[std::string(key)] = Encode(ValueType::kArray, ValueType::kF32, values);
}

void GgufMetadata::EraseKeysStartingWith(std::string_view prefix) {
  std::erase_if(entries_, [&](const auto& entry) { return entry.first.starts_with(prefix); });
}

void WriteGguf(GgufMetadata metadata, std::span<const FileTensor> tensors,
               std::span<const weft_datatype> types, const std::function<void(size_t)>& write_data,
               AtomicFile& file) {
  metadata.EraseKeysStartingWith("split.");
  metadata.EraseKeysStartingWith(gguf::kAlignmentKey);
  std::string header(gguf::kMagic);
  header += Encode(kVersion, uint64_t{tensors.size()}, uint64_t{metadata.entries().size()});
  for (const auto& [key, value] : metadata.entries()) header += Encode(key) + value;
  uint64_t offset = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::vector<size_t>& shape = tensors[i].shape;
    header += Encode(tensors[i].name, static_cast<uint32_t>(shape.size()));
    for (size_t axis = shape.size(); axis-- > 0;) header += Encode(uint64_t{shape[axis]});
    header += Encode(GgmlTypeId(weft_get_datatype_name(types[i])), offset);
    offset += RoundUp(tensors[i].BytesAs(types[i]), gguf::kDefaultAlignment);
  }
  file.Write(std::as_bytes(std::span(header)));
  WritePadding(header.size(), file);
  for (size_t i = 0; i < tensors.size(); ++i) {
    write_data(i);
    WritePadding(tensors[i].BytesAs(types[i]), file);
  }
}

}  // namespace weft
