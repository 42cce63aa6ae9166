#include "src/models/architectures/settings.h"

#include <nlohmann/json.hpp>

#include "src/base/error.h"

namespace weft::models {
namespace {

// Far above any real model's, and small enough that a product of two counts cannot overflow.
constexpr size_t kMaxCount = size_t{1} << 24;

}  // namespace

void RefuseSetting(const Metadata& metadata, std::string_view key, std::string_view advice) {
  Fail(weft_status_unsupported_parameter, metadata.path(), ": ", key, " = ", metadata.Describe(key),
       " is not supported", advice.empty() ? "" : "; ", advice);
}

Settings::Settings(const ModelFile& file) : metadata_(file.metadata()) {
  if (file.container() == Container::kGguf) {
    gguf_prefix_ = metadata_.Get<std::string>("general.architecture") + ".";
    has_gguf_head_ = file.HasTensor("output.weight");
  }
}

bool Settings::IsNull(Key key) const { return !Has(key) && metadata_.json().contains(Name(key)); }

size_t Settings::Count(Key key, std::optional<size_t> fallback) const {
  const auto count = Get<size_t>(key, fallback);
  if (count == 0 || count > kMaxCount) Refuse(key, Concat("it must be from 1 to ", kMaxCount));
  return count;
}

double Settings::Positive(Key key, std::optional<double> fallback) const {
  const auto number = Get<double>(key, fallback);
  if (number <= 0) Refuse(key, "it must be positive");
  return number;
}

float Settings::Epsilon(Key key, double fallback) const {
  return static_cast<float>(Positive(key, fallback));
}

weft_unary_operator Settings::Activation(Key key, std::string_view fallback) const {
  const auto name = Get<std::string_view>(key, fallback);
  if (name == "silu" || name == "swish") return weft_unary_silu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return weft_unary_gelu_tanh;
  if (name == "relu") return weft_unary_relu;
  if (name == "relu2") return weft_unary_relu_squared;
  Refuse(key);
}

bool Settings::HasTiedHead(bool by_default) const {
  return is_gguf() ? !has_gguf_head_ : Get<bool>({"tie_word_embeddings"}, by_default);
}

std::string Settings::Name(Key key) const {
  return Concat(gguf_prefix_, is_gguf() ? key.gguf : key.native);
}

}  // namespace weft::models
