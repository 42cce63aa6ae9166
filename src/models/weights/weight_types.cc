#include "src/models/weights/weight_types.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <string_view>

#include "src/base/error.h"
#include "src/files/file_limits.h"
#include "src/quantization/format.h"

namespace weft::models {
namespace {

constexpr std::string_view kLayerPrefix = "blk.";
constexpr std::string_view kEmbedding = "token_embd.weight";
constexpr std::string_view kOutput = "output.weight";

// The N of "blk.N.…", or 0.
size_t LayerOf(std::string_view name) {
  size_t layer = 0;
  if (name.starts_with(kLayerPrefix)) {
    std::from_chars(name.data() + kLayerPrefix.size(), name.data() + name.size(), layer);
  }
  return std::min(layer, kMaxTensors);
}

// Whether the name is "….PART.weight".
bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return name.ends_with(Concat(".", part, ".weight")); });
}

// Position embeddings, routers and RWKV's low-rank matrices are small, and rounding them does harm.
bool IsSensitive(std::string_view name) {
  if (!name.starts_with(kLayerPrefix)) return name != kEmbedding && name != kOutput;
  return IsOneOf(name, {"ffn_gate_inp", "time_mix_w1", "time_mix_w2", "time_mix_a1", "time_mix_a2",
                        "time_mix_v1", "time_mix_v2", "time_mix_g1", "time_mix_g2",
                        "time_mix_decay_w1", "time_mix_decay_w2"});
}

// A type with blocks of 32 that is no less precise.
weft_datatype Substitute(weft_datatype type) {
  switch (type) {
    case weft_datatype_q2_k:
    case weft_datatype_q3_k:
      return weft_datatype_q4_0;
    case weft_datatype_iq4_xs:
      return weft_datatype_iq4_nl;
    case weft_datatype_q4_k:
      return weft_datatype_q5_0;
    case weft_datatype_q5_k:
      return weft_datatype_q5_1;
    case weft_datatype_q6_k:
      return weft_datatype_q8_0;
    default:
      return type;
  }
}

weft_datatype FitWidth(weft_datatype wanted, const FileTensor& matrix) {
  for (const weft_datatype type : {wanted, Substitute(wanted)}) {
    if (matrix.RowLength() % GetFormat(type).row_multiple() == 0) return type;
  }
  return matrix.datatype == weft_datatype_fp32 ? weft_datatype_fp16 : matrix.datatype;
}

}  // namespace

bool IsMatrix(const FileTensor& tensor) {
  const std::string& name = tensor.name;
  return tensor.ElementCount() > tensor.RowLength() && name.ends_with(".weight") &&
         !name.ends_with("_norm.weight") &&
         !IsOneOf(name,
                  {"time_mix_lerp_fused", "time_mix_first", "time_mix_decay", "time_mix_r_k"});
}

WeightTypes::WeightTypes(weft_datatype requested, std::span<const FileTensor> model)
    : requested_(requested) {
  if (requested == weft_datatype_invalid) return;
  GetFormat(requested);  // Fails unless a weight type.
  size_t queries = 0;
  size_t values = 0;
  for (const FileTensor& tensor : model) {
    layers_ = std::max(layers_, LayerOf(tensor.name) + 1);
    if (IsOneOf(tensor.name, {"attn_q"})) queries = tensor.ElementCount();
    if (IsOneOf(tensor.name, {"attn_v"})) values = tensor.ElementCount();
    if (IsOneOf(tensor.name, {"ffn_gate_inp"})) has_experts_ = true;
    if (tensor.name == kOutput) tied_ = false;
  }
  if (values > 0) heads_per_kv_head_ = queries / values;
}

weft_datatype WeightTypes::Choose(const FileTensor& matrix) {
  if (requested_ == weft_datatype_invalid || IsSensitive(matrix.name)) return matrix.datatype;
  if (!GetFormat(requested_).quantized()) return requested_;
  // gpt-oss's experts were trained in this type, so more bits would add nothing.
  if (matrix.datatype == weft_datatype_mxfp4 && has_experts_) return matrix.datatype;
  const weft_datatype wanted = MixtureType(matrix.name);
  const weft_datatype type = FitWidth(wanted, matrix);
  if (type != wanted) ++fallbacks_[{wanted, type}];
  return type;
}

weft_datatype WeightTypes::MixtureType(const std::string& name) const {
  if (requested_ == weft_datatype_q8_0) return requested_;
  if (requested_ == weft_datatype_mxfp4 && has_experts_) {
    return name.ends_with("_exps.weight") ? requested_ : weft_datatype_q8_0;
  }
  // The errors of the output matrix reach the logits undamped.
  if (name == kOutput || (tied_ && name == kEmbedding)) return weft_datatype_q6_k;
  if (IsOneOf(name, {"attn_v", "attn_qkv"})) return AttentionValueType(LayerOf(name));
  if (IsOneOf(name, {"ffn_down", "ffn_down_exps"})) return FeedForwardDownType(LayerOf(name));
  if (IsOneOf(name, {"attn_output"})) {
    if (requested_ == weft_datatype_q2_k) return weft_datatype_q3_k;
    if (requested_ == weft_datatype_q3_k) return weft_datatype_q4_k;
  }
  return requested_;
}

// The more heads share this matrix, the less its bits cost.
weft_datatype WeightTypes::AttentionValueType(size_t layer) const {
  const bool shared = heads_per_kv_head_ >= 4;
  const bool is_70b = shared && layers_ == 80;
  switch (requested_) {
    case weft_datatype_q2_k:
      if (is_70b) return weft_datatype_q5_k;
      return shared ? weft_datatype_q4_k : weft_datatype_q3_k;
    case weft_datatype_q3_k:
      return is_70b || layer < 2 ? weft_datatype_q5_k : weft_datatype_q4_k;
    case weft_datatype_q4_k:
    case weft_datatype_q5_k:
      if (DeservesMoreBits(layer)) return weft_datatype_q6_k;
      return is_70b ? weft_datatype_q5_k : requested_;
    case weft_datatype_iq4_nl:
    case weft_datatype_iq4_xs:
      return shared ? weft_datatype_q5_k : requested_;
    default:
      return requested_;
  }
}

weft_datatype WeightTypes::FeedForwardDownType(size_t layer) const {
  switch (requested_) {
    case weft_datatype_q2_k:
      return weft_datatype_q3_k;
    case weft_datatype_q3_k:
      return layer < layers_ / 16 ? weft_datatype_q5_k : weft_datatype_q4_k;
    case weft_datatype_q4_k:
    case weft_datatype_q5_k:
      return DeservesMoreBits(layer) ? weft_datatype_q6_k : requested_;
    case weft_datatype_iq4_nl:
    case weft_datatype_iq4_xs:
      return layer < layers_ / 8 ? weft_datatype_q5_k : requested_;
    default:
      return requested_;
  }
}

// The first and the last eighth of the layers, and every third one between.
bool WeightTypes::DeservesMoreBits(size_t layer) const {
  return layer < layers_ / 8 || layer >= 7 * layers_ / 8 || (layer - layers_ / 8) % 3 == 2;
}

std::string WeightTypes::DescribeFallbacks() const {
  std::string text;
  for (const auto& [types, count] : fallbacks_) {
    text += text.empty() ? "matrices whose width is no whole number of blocks take " : ", ";
    text += Concat(types.second, " for ", types.first, " (", count, ")");
  }
  return text;
}

}  // namespace weft::models
