#include "src/files/metadata.h"

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/files/byte_reader.h"
#include "src/files/file_error.h"
#include "src/files/json.h"
#include "src/files/printable.h"

namespace weft {
namespace {

using Json = nlohmann::json;

// Strings from GGUF need not be UTF-8, and its floats need not be finite.
std::string Show(const Json& value) {
  if (value.is_string()) return Quoted(value.get_ref<const std::string&>());
  if (value.is_binary()) return "an array of strings";
  if (value.is_number_float()) {
    const std::string text = Concat(value.get<double>());
    const bool like_an_integer = text.find_first_not_of("-0123456789") == std::string::npos;
    return like_an_integer ? text + ".0" : text;
  }
  return Abridged(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

const Json& Lookup(const Json& object, std::string_view key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

// The GGUF reader stores an array of strings as binary: each has a 64-bit size before it.
template <class Strings>
Strings UnpackStrings(const Json::binary_t& packed) {
  Strings strings;
  ByteReader bytes({reinterpret_cast<const char*>(packed.data()), packed.size()});
  while (bytes.remaining() > 0) strings.emplace_back(bytes.ReadBytes(bytes.Read<uint64_t>()));
  return strings;
}

}  // namespace

Metadata::Metadata(Json&& tree, std::string path)
    : tree_(std::make_shared<const Json>(std::move(tree))), path_(std::move(path)) {
  RequireValid(tree_->is_object(), path_, ": expected a JSON object, but found a JSON ",
               tree_->type_name());
}

Metadata::Metadata(const Metadata& parent, const Json& object, std::string_view key)
    : tree_(parent.tree_, &object),
      path_(parent.path_),
      key_prefix_(Concat(parent.key_prefix_, key, ".")) {}

Metadata Metadata::FromJsonFile(const std::string& path) { return {ReadJsonFile(path), path}; }

bool Metadata::Has(std::string_view key) const { return !Lookup(*tree_, key).is_null(); }

bool Metadata::IsArray(std::string_view key) const {
  const Json& value = Lookup(*tree_, key);
  return value.is_array() || value.is_binary();
}

std::vector<std::string> Metadata::Keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : tree_->get_ref<const Json::object_t&>()) {
    if (!value.is_null()) keys.push_back(key);
  }
  return keys;
}

std::string Metadata::Describe(std::string_view key) const { return Show(Lookup(*tree_, key)); }

template <class T>
T Metadata::Convert(const Json& value, std::string_view key) const {
  const auto expect = [&](bool condition, const char* kind) {
    if (condition) return;
    Fail(weft_status_file_invalid, path_, ": ", Quoted(Concat(key_prefix_, key)), " has ",
         Show(value), " where ", kind, " is expected");
  };
  if constexpr (std::same_as<T, bool>) {
    expect(value.is_boolean(), "true or false");
    return value.get<bool>();
  } else if constexpr (std::integral<T>) {
    expect(value.is_number_unsigned()
               ? std::in_range<T>(value.get<uint64_t>())
               : value.is_number_integer() && std::in_range<T>(value.get<int64_t>()),
           std::signed_integral<T> ? "a 64-bit integer" : "a non-negative integer");
    return value.get<T>();
  } else if constexpr (std::floating_point<T>) {
    expect(value.is_number() && std::abs(value.get<double>()) <= std::numeric_limits<T>::max(),
           "a finite number");
    return value.get<T>();
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    expect(value.is_string(), "a string");
    return value.get_ref<const std::string&>();
  } else if constexpr (std::same_as<T, Metadata>) {
    expect(value.is_object(), "an object");
    return Metadata(*this, value, key);
  } else {
    if constexpr (std::convertible_to<typename T::value_type, std::string_view>) {
      if (value.is_binary()) return UnpackStrings<T>(value.get_binary());
    }
    expect(value.is_array(), value.is_binary() ? "another kind of array" : "an array");
    T items;
    items.reserve(value.size());
    for (const Json& item : value) items.push_back(Convert<typename T::value_type>(item, key));
    return items;
  }
}

template <class T>
T Metadata::Get(std::string_view key) const {
  const Json& value = Lookup(*tree_, key);
  if (value.is_null()) {
    Fail(weft_status_file_invalid, path_, ": ", Quoted(Concat(key_prefix_, key)), " is missing");
  }
  return Convert<T>(value, key);
}

template bool Metadata::Get(std::string_view) const;
template int64_t Metadata::Get(std::string_view) const;
template size_t Metadata::Get(std::string_view) const;
template float Metadata::Get(std::string_view) const;
template double Metadata::Get(std::string_view) const;
template std::string Metadata::Get(std::string_view) const;
template std::string_view Metadata::Get(std::string_view) const;
template Metadata Metadata::Get(std::string_view) const;
template std::vector<int64_t> Metadata::Get(std::string_view) const;
template std::vector<size_t> Metadata::Get(std::string_view) const;
template std::vector<float> Metadata::Get(std::string_view) const;
template std::vector<std::string> Metadata::Get(std::string_view) const;
template std::vector<std::string_view> Metadata::Get(std::string_view) const;
template std::vector<Metadata> Metadata::Get(std::string_view) const;

}  // namespace weft
