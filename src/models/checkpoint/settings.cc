#include "src/models/checkpoint/settings.h"

#include <nlohmann/json.hpp>

#include "src/base/error.h"

namespace weft::models {

std::vector<std::string> Settings::Keys() const {
  std::vector<std::string> keys;
  for (const std::string& key : metadata_.Keys()) {
    if (key.starts_with(prefix_)) keys.push_back(key.substr(prefix_.size()));
  }
  return keys;
}

Settings Settings::Nested(std::string_view key) const {
  return Settings(Get<Metadata>(key, Metadata(nlohmann::json::object(), metadata_.path())));
}

Settings Settings::WithDefaults(std::string_view json) const {
  return Completed(nlohmann::json::parse(json));
}

Settings Settings::WithDefaults(const Settings& defaults) const {
  return Completed(defaults.metadata_.json());
}

Settings Settings::Completed(nlohmann::json defaults) const {
  defaults.update(metadata_.json());
  return Settings(Metadata(std::move(defaults), metadata_.path()), prefix_);
}

size_t Settings::Count(std::string_view key, std::optional<size_t> fallback, size_t limit) const {
  const auto count = Get<size_t>(key, fallback);
  if (count == 0 || count > limit) Refuse(key, Concat("it must be from 1 to ", limit));
  return count;
}

float Settings::Positive(std::string_view key, std::optional<float> fallback) const {
  const auto number = Get<float>(key, fallback);
  if (number <= 0) Refuse(key, "it must be positive");
  return number;
}

std::vector<bool> Settings::Flags(std::string_view key) const {
  if (!IsArray(key)) Refuse(key, "it must be an array");
  std::vector<bool> flags;
  for (const nlohmann::json& item : metadata_.json().at(Name(key))) {
    if (!item.is_boolean() && item != 0 && item != 1) Refuse(key, "it must hold booleans");
    flags.push_back(item.is_boolean() ? item.get<bool>() : item == 1);
  }
  return flags;
}

void Settings::Refuse(std::string_view key, std::string_view advice) const {
  Fail(weft_status_unsupported_parameter, metadata_.path(), ": ", Name(key), " = ", Describe(key),
       " is not supported", advice.empty() ? "" : "; ", advice);
}

}  // namespace weft::models
