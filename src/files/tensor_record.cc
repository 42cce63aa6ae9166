#include "src/files/tensor_record.h"

#include <algorithm>
#include <array>
#include <utility>

#include "src/base/arithmetic.h"
#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/gguf.h"
#include "src/files/printable.h"
#include "src/quantization/format.h"
#include "src/quantization/retired_formats.h"

namespace weft {
namespace {

// Indexed by id.
constexpr auto kGgmlTypeNames = std::to_array<std::string_view>({
    "f32",   "f16",        "q4_0",       "q4_1",       "q4_2",     "q4_3",     "q5_0",
    "q5_1",  "q8_0",       "q8_1",       "q2_k",       "q3_k",     "q4_k",     "q5_k",
    "q6_k",  "q8_k",       "iq2_xxs",    "iq2_xs",     "iq3_xxs",  "iq1_s",    "iq4_nl",
    "iq3_s", "iq2_s",      "iq4_xs",     "i8",         "i16",      "i32",      "i64",
    "f64",   "iq1_m",      "bf16",       "q4_0_4_4",   "q4_0_4_8", "q4_0_8_8", "tq1_0",
    "tq2_0", "iq4_nl_4_4", "iq4_nl_4_8", "iq4_nl_8_8", "mxfp4",    "nvfp4",    "q1_0",
    "q2_0",  "f8_e4m3",
});

struct TensorType {
  std::string_view name;
  size_t block_values;
  size_t block_bytes;
  weft_datatype datatype = weft_datatype_invalid;
  const RetiredFormat* retired = nullptr;
};

// Types that Weft cannot compute with. Their sizes let a file hold such tensors unused.
constexpr auto kOtherTypes = std::to_array<TensorType>({
    {"bool", 1, 1},        {"i8", 1, 1},          {"u16", 1, 2},      {"i16", 1, 2},
    {"u32", 1, 4},         {"i32", 1, 4},         {"u64", 1, 8},      {"i64", 1, 8},
    {"f64", 1, 8},         {"c64", 1, 8},         {"f4", 2, 1},       {"f6_e2m3", 4, 3},
    {"f6_e3m2", 4, 3},     {"f8_e4m3", 1, 1},     {"f8_e5m2", 1, 1},  {"f8_e8m0", 1, 1},
    {"f8_e4m3fnuz", 1, 1}, {"f8_e5m2fnuz", 1, 1}, {"q1_0", 128, 18},  {"q2_0", 64, 18},
    {"q8_1", 32, 36},      {"q8_k", 256, 292},    {"iq1_s", 256, 50}, {"iq1_m", 256, 56},
    {"iq2_xxs", 256, 66},  {"iq2_xs", 256, 74},   {"iq2_s", 256, 82}, {"iq3_xxs", 256, 98},
    {"iq3_s", 256, 110},   {"tq1_0", 256, 54},    {"tq2_0", 256, 66}, {"nvfp4", 64, 36},
});

TensorType FindType(std::string_view name) {
  for (const Format& format : Formats()) {
    if (format.name == name) {
      return {format.name, format.block_values, format.block_bytes, format.datatype};
    }
  }
  for (const RetiredFormat& format : RetiredFormats()) {
    if (format.name == name) {
      return {format.name, format.block_values, format.block_bytes, format.successor, &format};
    }
  }
  if (name == "u8") return {"u8", 1, 1, weft_datatype_uint8};
  for (const TensorType& type : kOtherTypes) {
    if (type.name == name) return type;
  }
  Fail(weft_status_unsupported_parameter, "the type ", Quoted(name), " is retired or unknown");
}

size_t DataBytes(const TensorType& type, const std::vector<size_t>& shape) {
  RequireAtMost(shape.size(), kMaxTensorRank, "the rank");
  size_t count = 1;
  for (const size_t extent : shape) {
    RequireValid(extent <= kMaxSize / std::max<size_t>(count, 1), "the shape is too large");
    count *= extent;
  }
  const size_t row = shape.empty() ? 1 : shape.back();
  if (type.datatype == weft_datatype_nuq && count > 0) {
    return count / row * GetFormat(type.datatype).Bytes(row);  // A row's last block may be short.
  }
  RequireValid(row % type.block_values == 0, "rows of ", row, " values are not whole ", type.name,
               " blocks, which hold ", type.block_values);
  return count / type.block_values * type.block_bytes;
}

}  // namespace

std::string_view GgmlTypeName(uint32_t id) {
  if (id == gguf::kNuqTypeId) return "nuq";
  if (id >= kGgmlTypeNames.size()) {
    Fail(weft_status_unsupported_parameter, "the type id ", id, " is unknown");
  }
  return kGgmlTypeNames[id];
}

uint32_t GgmlTypeId(std::string_view name) {
  if (name == GgmlTypeName(gguf::kNuqTypeId)) return gguf::kNuqTypeId;
  const auto* found = std::ranges::find(kGgmlTypeNames, name);
  if (found == kGgmlTypeNames.end()) {
    Fail(weft_status_unsupported_parameter, "GGUF cannot hold the type ", name);
  }
  return found - kGgmlTypeNames.begin();
}

FileTensor DescribeTensor(const TensorRecord& record, std::shared_ptr<const MappedFile> file) {
  const TensorType type = FindType(record.type_name);
  DataBytes(type, record.shape);  // For its checks.
  return {record.name, type.datatype, type.name, record.shape, {}, std::move(file)};
}

FileTensor LocateTensor(const TensorRecord& record, std::shared_ptr<const MappedFile> file,
                        size_t data_start) {
  const TensorType type = FindType(record.type_name);
  const size_t size = DataBytes(type, record.shape);
  const size_t start = data_start + RequireAtMost(record.offset, kMaxSize, "the offset");
  const std::span<const std::byte> rest =
      file->bytes().subspan(std::min(start, file->bytes().size()));
  RequireValid(size <= rest.size(), "the file is cut short: the data needs ", size,
               " bytes, but only ", rest.size(), " remain");
  FileTensor tensor = {record.name,  type.datatype,    type.name,
                       record.shape, rest.first(size), std::move(file)};
  if (type.retired != nullptr) {
    tensor.compute = [upgrade = type.retired->upgrade, data = tensor.data](
                         std::span<std::byte> values) { upgrade(data, values.data()); };
  }
  return tensor;
}

void SortByOffset(std::vector<FileTensor>& tensors) {
  const auto start = [](const FileTensor& tensor) { return tensor.data.data(); };
  const auto end = [](const FileTensor& tensor) { return tensor.data.data() + tensor.data.size(); };
  std::sort(tensors.begin(), tensors.end(), [&](const FileTensor& a, const FileTensor& b) {
    return std::pair(start(a), end(a)) < std::pair(start(b), end(b));
  });
  for (size_t i = 1; i < tensors.size(); ++i) {
    if (start(tensors[i]) < end(tensors[i - 1])) {
      Fail(weft_status_file_invalid, "the tensors ", Quoted(tensors[i - 1].name), " and ",
           Quoted(tensors[i].name), " overlap");
    }
  }
}

}  // namespace weft
