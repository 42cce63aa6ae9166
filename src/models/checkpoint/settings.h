// Hyperparameters with their checks: those of a config.json, or a GGUF file's.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "src/files/metadata.h"

namespace weft::models {

// Far above any real model's, and small enough that a product of two cannot overflow.
constexpr size_t kMaxCount = size_t{1} << 24;
// For layers, heads, a head's channels and experts.
constexpr size_t kMaxParts = 4096;

// A null value counts as absent, except in WithDefaults.
class Settings {
 public:
  // `prefix` goes before every key.
  explicit Settings(Metadata metadata, std::string prefix = {})
      : metadata_(std::move(metadata)), prefix_(std::move(prefix)) {}

  bool Has(std::string_view key) const { return metadata_.Has(Name(key)); }
  bool IsArray(std::string_view key) const { return metadata_.IsArray(Name(key)); }
  // Sorted, and without the prefix.
  std::vector<std::string> Keys() const;
  std::string Describe(std::string_view key) const { return metadata_.Describe(Name(key)); }

  // The settings in a nested object; none if it is absent.
  Settings Nested(std::string_view key) const;
  // Adds the members of a JSON object, or other settings, where these lack the key.
  Settings WithDefaults(std::string_view json) const;
  Settings WithDefaults(const Settings& defaults) const;

  // These fail if the setting is missing and there is no fallback.
  template <class T>
  T Get(std::string_view key, std::optional<T> fallback = {}) const {
    return fallback && !Has(key) ? *fallback : metadata_.Get<T>(Name(key));
  }
  size_t Count(std::string_view key, std::optional<size_t> fallback = {},
               size_t limit = kMaxCount) const;
  float Positive(std::string_view key, std::optional<float> fallback = {}) const;
  // An array of booleans, or of zeros and ones.
  std::vector<bool> Flags(std::string_view key) const;

  // Refuses any value but the one that Weft implements.
  template <class T>
  void Expect(std::string_view key, T implemented) const {
    if (Get<T>(key, implemented) != implemented) Refuse(key);
  }
  void ExpectAbsent(std::string_view key) const {
    if (Has(key)) Refuse(key);
  }
  // Fails with weft_status_unsupported_parameter, naming the key and its value.
  [[noreturn]] void Refuse(std::string_view key, std::string_view advice = {}) const;

 private:
  std::string Name(std::string_view key) const { return prefix_ + std::string(key); }
  Settings Completed(nlohmann::json defaults) const;

  Metadata metadata_;
  std::string prefix_;
};

}  // namespace weft::models
