// Chooses the type that each matrix is packed in, and keeps the totals.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weft.h"
#include "weft_llm.h"

namespace weft::models {

enum class MatrixRole : uint8_t {
  kOrdinary,
  kOutput,     // Its errors reach the logits undamped.
  kSensitive,  // Small, and never converted.
};

class WeightTypes {
 public:
  // weft_datatype_invalid keeps the types of the file.
  explicit WeightTypes(weft_datatype requested);

  weft_datatype Choose(weft_datatype stored, size_t width, MatrixRole role);
  void Count(weft_datatype type, size_t rows, size_t width);

  std::vector<weft_llm_weight_share> Shares() const;
  // One line on the matrices that could not take the requested type, or nothing.
  std::string DescribeFallbacks() const;

 private:
  weft_datatype requested_;
  std::map<weft_datatype, weft_llm_weight_share> shares_;
  std::map<weft_datatype, size_t> fallbacks_;
};

}  // namespace weft::models
