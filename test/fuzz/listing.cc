#include "test/fuzz/listing.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "src/base/error.h"
#include "src/files/model_file.h"

namespace weft::fuzz {
namespace {

using Json = nlohmann::json;
using Extents = std::map<size_t, size_t>;

constexpr double kMaxTensorElements = 1 << 13;
constexpr char kFilling = 0x2c;  // Small and finite in every type.

// Returns whether the tensor is valid and small.
bool Fill(TestTensor& tensor) {
  double elements = 1;
  for (const size_t extent : tensor.shape) elements *= static_cast<double>(extent);
  if (!(elements <= kMaxTensorElements)) return false;
  const size_t row = tensor.shape.empty() || elements == 0 ? 1 : tensor.shape.back();
  size_t row_bytes = row;
  if (tensor.datatype != weft_datatype_uint8 &&
      weft_get_row_size(tensor.datatype, row, &row_bytes) != weft_status_success) {
    return false;
  }
  tensor.data.assign(static_cast<size_t>(elements) / row * row_bytes, kFilling);
  return true;
}

// What stands for each extent of the random models.
Extents SmallExtents(bool is_rwkv, bool wide) {
  if (is_rwkv) {
    return wide ? Extents{{3, 2}, {32, 16}, {70, 4}, {96, 32}, {160, 32}}
                : Extents{{3, 2}, {32, 4}, {70, 4}, {96, 8}, {160, 8}};
  }
  return wide ? Extents{{24, 8}, {32, 16}, {48, 16}, {64, 32}, {70, 4}, {96, 32}, {256, 32}}
              : Extents{{24, 4}, {32, 4}, {48, 8}, {64, 8}, {70, 4}, {96, 16}, {192, 24}, {256, 8}};
}

Json ParseObject(const std::string& text) {
  Json tree = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return tree.is_object() ? tree : Json::object();
}

template <class T>
std::vector<T> ItemsOf(const Json& array, Json::value_t kind) {
  std::vector<T> items;
  for (const Json& item : array) items.push_back(item.type() == kind ? item.get<T>() : T());
  return items;
}

GgufValue ToGgufValue(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  const Json::value_t kind = value.is_array() && !value.empty() ? value[0].type() : value.type();
  if (kind == Json::value_t::string) return ItemsOf<std::string>(value, kind);
  if (kind == Json::value_t::number_float) return ItemsOf<float>(value, kind);
  return ItemsOf<int32_t>(value, Json::value_t::number_unsigned);
}

}  // namespace

std::optional<Listing> Listing::Parse(std::string_view text) {
  if (!text.starts_with('#')) return std::nullopt;
  std::istringstream lines(std::string(text.substr(1)));
  Listing listing;
  std::getline(lines, listing.settings);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    TestTensor tensor = {.datatype = weft_datatype_uint8};
    std::string type;
    words >> tensor.name >> type;
    if (type != "u8") weft_find_weight_datatype(type.c_str(), &tensor.datatype);
    for (size_t extent = 0; words >> extent;) tensor.shape.push_back(extent);
    if (Fill(tensor)) listing.tensors.push_back(std::move(tensor));
  }
  return listing;
}

Listing Listing::Shrink(const std::string& path, size_t layers,
                        std::span<const weft_datatype> matrix_types) {
  const ModelFile file = ModelFile::Open(path);
  const Extents extents =
      SmallExtents(path.find("/rwkv.") != std::string::npos, !matrix_types.empty());
  const auto shrink = [&](size_t size) { return extents.contains(size) ? extents.at(size) : size; };

  Json tree = file.metadata().json();
  for (auto& [key, value] : tree.get_ref<Json::object_t&>()) {
    if (key == "n_layer" || key == "num_hidden_layers" || key.ends_with(".block_count")) {
      value = layers;
    } else if (value.is_number_unsigned()) {
      value = shrink(value.get<size_t>());
    }
  }

  Listing listing = {tree.dump()};
  size_t matrices = 0;
  for (const FileTensor& stored : file.tensors()) {
    const size_t digit = stored.name.find_first_of("0123456789");
    if (digit != std::string::npos && std::stoul(stored.name.substr(digit)) >= layers) continue;
    TestTensor tensor = {stored.name, weft_datatype_fp16, stored.shape};
    std::ranges::transform(tensor.shape, tensor.shape.begin(), shrink);
    if (!matrix_types.empty() && tensor.shape.size() == 2 && tensor.shape[1] == 32) {
      tensor.datatype = matrix_types[matrices++ % matrix_types.size()];
    }
    Require(Fill(tensor), "cannot shrink ", tensor.name);
    listing.tensors.push_back(std::move(tensor));
  }
  return listing;
}

std::string Listing::Text() const {
  std::string text = "#" + settings;
  for (const TestTensor& tensor : tensors) {
    text += Concat("\n", tensor.name, " ", weft_get_datatype_name(tensor.datatype));
    for (const size_t extent : tensor.shape) text += Concat(" ", extent);
  }
  return text;
}

std::string Listing::ToGguf() const {
  const Json tree = ParseObject(settings);
  std::vector<GgufEntry> entries;
  for (const auto& [key, value] : tree.get_ref<const Json::object_t&>()) {
    if (key != "general.alignment") entries.push_back({key, ToGgufValue(value)});
  }
  return GgufBytes(entries, tensors);
}

std::string Listing::ToRwkvBin() const {
  Json tree = ParseObject(settings);
  const auto get = [&](const char* key) {
    return tree[key].is_number_unsigned() ? tree[key].get<uint32_t>() : 0;
  };
  return RwkvBinBytes(
      {get("n_vocab"), get("n_embed"), get("n_layer"), weft_datatype_fp16, get("version")},
      tensors);
}

}  // namespace weft::fuzz
