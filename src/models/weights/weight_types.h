// Chooses the type of each tensor, in a quantized file or while loading.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "src/files/model_file.h"
#include "weft.h"

namespace weft::models {

// Whether a tensor, under its GGUF name, multiplies activations or is a table of embeddings.
bool IsMatrix(const FileTensor& tensor);

// The mixtures are those of llama-quantize, so a type's name means the same size in both.
class WeightTypes {
 public:
  // `requested` is the mixture's main type; weft_datatype_invalid keeps the types of the file.
  // Here and below, tensors have their GGUF names and shapes.
  explicit WeightTypes(weft_datatype requested, std::span<const FileTensor> model);

  // Call once for each matrix.
  weft_datatype Choose(const FileTensor& matrix);
  // One line on the matrices that could not take the mixture's type, or nothing.
  std::string DescribeFallbacks() const;

 private:
  weft_datatype MixtureType(const std::string& name) const;
  weft_datatype AttentionValueType(size_t layer) const;
  weft_datatype FeedForwardDownType(size_t layer) const;
  bool DeservesMoreBits(size_t layer) const;

  weft_datatype requested_;
  size_t layers_ = 0;
  size_t heads_per_kv_head_ = 1;
  bool has_experts_ = false;
  bool tied_ = true;
  std::map<std::pair<weft_datatype, weft_datatype>, size_t> fallbacks_;  // By wanted and taken.
};

}  // namespace weft::models
