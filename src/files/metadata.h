// Typed lookups in a tree of settings: a JSON object, or the key-values of a model file.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Immutable and cheap to copy. A key is one name, dots included; Get<Metadata> goes a level down.
// A null value counts as absent. Failures are weft_status_file_invalid, and name the file and key.
class Metadata {
 public:
  // `path` names the source in messages. Fails unless `tree` is an object.
  Metadata(nlohmann::json&& tree, std::string path);
  static Metadata FromJsonFile(const std::string& path);

  bool Has(std::string_view key) const;
  bool IsArray(std::string_view key) const;
  // Sorted, without the keys of null values.
  std::vector<std::string> Keys() const;

  // T is bool, int64_t, size_t, float, double, std::string, std::string_view (valid while any copy
  // of the tree lives) or Metadata, or a std::vector of one of these other than bool and double.
  // Integers convert to floats; a value of another kind or out of T's range is a failure.
  template <class T>
  T Get(std::string_view key) const;

  template <class T>
  std::optional<T> Find(std::string_view key) const {
    return Has(key) ? std::optional<T>(Get<T>(key)) : std::nullopt;
  }
  template <class T>
  T Get(std::string_view key, T fallback) const {
    return Has(key) ? Get<T>(key) : fallback;
  }

  // A value of any kind as short, printable text, for messages.
  std::string Describe(std::string_view key) const;

  const std::string& path() const { return path_; }
  const nlohmann::json& json() const { return *tree_; }

 private:
  Metadata(const Metadata& parent, const nlohmann::json& object, std::string_view key);

  template <class T>
  T Convert(const nlohmann::json& value, std::string_view key) const;

  std::shared_ptr<const nlohmann::json> tree_;
  std::string path_;
  std::string key_prefix_;  // The keys that lead here from the root.
};

}  // namespace weft
