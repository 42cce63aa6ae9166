#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/base/arithmetic.h"
#include "src/files/byte_reader.h"
#include "src/files/gguf.h"
#include "src/files/gguf_metadata.h"
#include "src/files/printable.h"
#include "src/files/readers.h"
#include "src/files/tensor_record.h"

namespace weft {
namespace {

using gguf::ValueType;
using Json = nlohmann::json;

// Everything before the tensors' data.
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view contents) : bytes_(contents) {}

  size_t position() const { return bytes_.position(); }

  // Also copies each value to `stored` as it lies, unless that is null.
  Json ReadKeyValues(GgufMetadata::Entries* stored = nullptr) {
    if (!bytes_.rest().starts_with(gguf::kMagic)) {
      RefuseKnownForeignFile(bytes_.rest());
      Fail(weft_status_file_invalid, "this is not a GGUF file");
    }
    bytes_.ReadBytes(gguf::kMagic.size());
    CheckVersion(bytes_.Read<uint32_t>());
    tensor_count_ = RequireAtMost(bytes_.Read<uint64_t>(), kMaxTensors, "the tensor count");
    const size_t count = RequireAtMost(bytes_.Read<uint64_t>(), kMaxGgufKeys, "the key count");
    Json::object_t values;
    for (size_t i = 0; i < count; ++i) {
      const std::string_view key = ReadName();
      const std::string_view rest = bytes_.rest();
      const auto read = [&] { return ReadValue(bytes_.Read<ValueType>(), 0); };
      Json value = WithContext(read, "key ", Quoted(key));
      RequireValid(values.emplace(key, std::move(value)).second, "the key ", Quoted(key),
                   " appears twice");
      if (stored != nullptr) stored->emplace(key, rest.substr(0, rest.size() - bytes_.remaining()));
    }
    return values;
  }

  std::vector<TensorRecord> ReadTensorRecords() {
    std::vector<TensorRecord> records;
    while (records.size() < tensor_count_) {
      TensorRecord& record = records.emplace_back();
      record.name = ReadName();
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

  // Counts memory that is about to be taken. The pages read so far count too.
  void Hold(size_t bytes) {
    held_ += bytes;
    RequireAtMost(position() + held_, kMaxMetadataBytes, "the memory that the header needs");
  }

  std::string_view ReadName() {
    constexpr size_t kEntryBytes = 512;
    constexpr size_t kCopies = 3;
    const std::string_view name = bytes_.ReadName(bytes_.Read<uint64_t>());
    Hold(kEntryBytes + kCopies * name.size());
    return name;
  }

  Json ReadArray(size_t depth) {
    RequireAtMost(depth, kMaxNesting, "the nesting depth of arrays");
    const auto item_type = bytes_.Read<ValueType>();
    const size_t count = RequireAtMost(bytes_.Read<uint64_t>(), kMaxGgufArrayLength, "the length");
    Hold(sizeof(Json::binary_t));
    if (item_type == ValueType::kString && count > 0) return ReadStrings(count);
    Hold(2 * count * sizeof(Json));  // Destroying an array copies it.
    Json::array_t items;
    items.reserve(std::min(count, bytes_.remaining()));
    while (items.size() < count) items.push_back(ReadValue(item_type, depth));
    return items;
  }

  // A vocabulary has too many strings to allocate each, so they stay as the file packs them.
  Json ReadStrings(size_t count) {
    const std::string_view rest = bytes_.rest();
    for (size_t i = 0; i < count; ++i) ReadString(kMaxStringBytes);
    return Json::binary({rest.begin(), rest.end() - bytes_.remaining()});
  }

  Json ReadValue(ValueType type, size_t depth) {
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
        return RequireAtMost(bytes_.Read<uint8_t>(), 1, "a boolean") != 0;
      case ValueType::kString:
        return ReadString(kMaxMetadataBytes);  // May be a whole tokenizer.json.
      case ValueType::kArray:
        return ReadArray(depth + 1);
    }
    Fail(weft_status_file_invalid, "the value type ", static_cast<uint32_t>(type), " is unknown");
  }

  std::string_view ReadString(size_t limit) {
    const std::string_view text =
        bytes_.ReadBytes(RequireAtMost(bytes_.Read<uint64_t>(), limit, "a string's size"));
    Hold(sizeof(uint64_t) + text.size());
    return text;
  }

  ByteReader bytes_;
  size_t tensor_count_ = 0;
  size_t held_ = 0;
};

std::vector<FileTensor> ReadTensors(HeaderReader& header, size_t alignment,
                                    const std::shared_ptr<const MappedFile>& file) {
  // The specification allows the one, and ggml the other.
  RequireValid((alignment % 8 == 0 && alignment != 0) || std::has_single_bit(alignment),
               "the alignment ", alignment, " is neither a multiple of 8 nor a power of two");
  RequireAtMost(alignment, UINT32_MAX, "the alignment");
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

struct Part {
  Metadata metadata;
  std::vector<FileTensor> tensors;
};

Part ReadPart(const std::shared_ptr<const MappedFile>& file) {
  const std::string& path = file->path();
  HeaderReader header(file->text());
  Metadata metadata(WithContext([&] { return header.ReadKeyValues(); }, path), path);
  const auto alignment = metadata.Get<size_t>(gguf::kAlignmentKey, gguf::kDefaultAlignment);
  auto tensors = WithContext([&] { return ReadTensors(header, alignment, file); }, path);
  file->DropPages(file->bytes().first(header.position()));
  return {std::move(metadata), std::move(tensors)};
}

Part ReadNumberedPart(const std::vector<std::string>& paths, size_t number) {
  Part part = ReadPart(std::make_shared<const MappedFile>(paths[number]));
  RequireValid(part.metadata.Find<size_t>("split.no") == number &&
                   part.metadata.Find<size_t>("split.count") == paths.size(),
               paths[number], ": the file is not part ", number + 1, " of ", paths.size());
  return part;
}

// The first part has the model's metadata.
ModelFile ReadAllParts(const std::string& path, size_t count) {
  const std::vector<std::string> paths = gguf::PartPaths(path);
  RequireValid(paths.size() == count, path, ": the file is one of ", count,
               " parts, whose names must end like -00001-of-00003.gguf");
  Part whole = ReadNumberedPart(paths, 0);
  const auto total = whole.metadata.Get<size_t>("split.tensors.count");
  WithContext([&] { RequireAtMost(total, kMaxTensors, "the tensor count"); }, paths[0]);
  for (size_t number = 1; number < count && whole.tensors.size() <= total; ++number) {
    Part part = ReadNumberedPart(paths, number);
    std::ranges::move(part.tensors, std::back_inserter(whole.tensors));
  }
  RequireValid(whole.tensors.size() == total, paths[0], ": the model has ", total,
               " tensors, but its parts hold ", whole.tensors.size());
  return {paths[0], Container::kGguf, std::move(whole.metadata), std::move(whole.tensors)};
}

}  // namespace

std::vector<std::string> gguf::PartPaths(const std::string& path) {
  constexpr std::string_view kPattern = "-#####-of-#####.gguf";
  constexpr size_t kDigits = 5;
  const auto fits = [](char wanted, char c) {
    return wanted == '#' ? c >= '0' && c <= '9' : c == wanted;
  };
  if (path.size() < kPattern.size()) return {};
  const size_t start = path.size() - kPattern.size();
  if (!std::ranges::equal(kPattern, path.substr(start), fits)) return {};
  const size_t count = std::stoul(path.substr(start + kPattern.find("of-") + 3, kDigits));
  WithContext([&] { RequireAtMost(count, kMaxFiles, "the number of parts"); }, path);
  std::vector<std::string> paths(count, path);
  for (size_t i = 0; i < count; ++i) {
    const std::string number = std::to_string(i + 1);
    paths[i].replace(start + 1, kDigits, std::string(kDigits - number.size(), '0') + number);
  }
  return paths;
}

GgufMetadata::GgufMetadata(const ModelFile& gguf) {
  const MappedFile file(gguf.path());
  WithContext([&] { HeaderReader(file.text()).ReadKeyValues(&entries_); }, file.path());
}

ModelFile ReadGguf(const std::shared_ptr<const MappedFile>& file) {
  Part part = ReadPart(file);
  const auto count = part.metadata.Get<size_t>("split.count", 1);
  if (count > 1) return ReadAllParts(file->path(), count);
  return {file->path(), Container::kGguf, std::move(part.metadata), std::move(part.tensors)};
}

}  // namespace weft
