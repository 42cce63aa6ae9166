#include "src/models/graph/weight_types.h"

#include "src/base/error.h"
#include "src/models/graph/c_api.h"

namespace weft::models {
namespace {

constexpr weft_datatype kNarrowestOutputType = weft_datatype_q6_k;

struct Block {
  size_t values = 0;
  size_t bytes = 0;
};

Block BlockOf(weft_datatype type) {
  Block block;
  ThrowIfFailed(weft_get_datatype_block(type, &block.values, &block.bytes));
  return block;
}

bool IsNarrower(weft_datatype a, weft_datatype b) {
  return BlockOf(a).bytes * BlockOf(b).values < BlockOf(b).bytes * BlockOf(a).values;
}

// A type with short blocks that is no less precise.
weft_datatype Substitute(weft_datatype type) {
  if (type == weft_datatype_q4_k) return weft_datatype_q5_0;
  return type == weft_datatype_q6_k ? weft_datatype_q8_0 : type;
}

weft_datatype FitWidth(weft_datatype wanted, weft_datatype stored, size_t width) {
  for (const weft_datatype type : {wanted, Substitute(wanted)}) {
    if (type == weft_datatype_nuq || width % BlockOf(type).values == 0) return type;
  }
  return stored;
}

}  // namespace

WeightTypes::WeightTypes(weft_datatype requested) : requested_(requested) {
  if (requested != weft_datatype_invalid) BlockOf(requested);  // Fails unless a weight type.
}

weft_datatype WeightTypes::Choose(weft_datatype stored, size_t width, MatrixRole role) {
  if (requested_ == weft_datatype_invalid || role == MatrixRole::kSensitive) return stored;
  if (role == MatrixRole::kOutput && IsNarrower(requested_, kNarrowestOutputType)) {
    return FitWidth(kNarrowestOutputType, stored, width);
  }
  const weft_datatype type = FitWidth(requested_, stored, width);
  if (type != requested_) ++fallbacks_[type];
  return type;
}

void WeightTypes::Count(weft_datatype type, size_t rows, size_t width) {
  size_t row_bytes = 0;
  ThrowIfFailed(weft_get_row_size(type, width, &row_bytes));
  weft_llm_weight_share& share = shares_[type];
  share = {type, share.parameters + rows * width, share.bytes + rows * row_bytes};
}

std::vector<weft_llm_weight_share> WeightTypes::Shares() const {
  std::vector<weft_llm_weight_share> shares;
  shares.reserve(shares_.size());
  for (const auto& [type, share] : shares_) shares.push_back(share);
  return shares;
}

std::string WeightTypes::DescribeFallbacks() const {
  if (fallbacks_.empty()) return {};
  std::string text = Concat(weft_get_datatype_name(requested_), " needs a width divisible by ",
                            BlockOf(requested_).values, "; matrices of other widths take");
  const char* separator = " ";
  for (const auto& [type, count] : fallbacks_) {
    text += Concat(separator, weft_get_datatype_name(type), " (", count, ")");
    separator = " and ";
  }
  return text;
}

}  // namespace weft::models
