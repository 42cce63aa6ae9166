// A model's hyperparameters, whichever container holds them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "src/files/metadata.h"
#include "src/files/model_file.h"
#include "weft.h"

namespace weft::models {

// Fails with weft_status_unsupported_parameter, naming the key and its value.
[[noreturn]] void RefuseSetting(const Metadata& metadata, std::string_view key,
                                std::string_view advice = {});

// The names of one setting. An empty name means that the container lacks it.
struct Key {
  std::string_view native;  // In config.json, or in the header of a .bin.
  std::string_view gguf;    // After the name of the architecture and a dot.
};

class Settings {
 public:
  explicit Settings(const ModelFile& file);

  bool is_gguf() const { return !gguf_prefix_.empty(); }
  bool Has(Key key) const { return metadata_.Has(Name(key)); }
  // Whether the file states that there is no value, rather than leaving it to a default.
  bool IsNull(Key key) const;

  // The settings in a nested object of config.json.
  Settings Nested(Key key) const { return Settings(metadata_.Get<Metadata>(Name(key))); }

  // These fail if the setting is missing and there is no fallback.
  template <class T>
  T Get(Key key, std::optional<T> fallback = {}) const {
    return fallback && !Has(key) ? *fallback : metadata_.Get<T>(Name(key));
  }
  size_t Count(Key key, std::optional<size_t> fallback = {}) const;
  double Positive(Key key, std::optional<double> fallback = {}) const;
  float Epsilon(Key key, double fallback) const;
  weft_unary_operator Activation(Key key, std::string_view fallback) const;

  // Whether the embedding is also the output matrix.
  bool HasTiedHead(bool by_default) const;

  // Refuses any value but the one that Weft implements.
  template <class T>
  void Expect(Key key, T implemented) const {
    if (Get<T>(key, implemented) != implemented) Refuse(key);
  }
  [[noreturn]] void Refuse(Key key, std::string_view advice = {}) const {
    RefuseSetting(metadata_, Name(key), advice);
  }

 private:
  explicit Settings(Metadata metadata) : metadata_(std::move(metadata)) {}
  std::string Name(Key key) const;

  Metadata metadata_;
  std::string gguf_prefix_;
  bool has_gguf_head_ = false;
};

}  // namespace weft::models
