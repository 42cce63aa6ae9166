// Every operator, with each of its functions and data types.
#include <numeric>

#include "src/quantization/format.h"
#include "test/equivalence/drawing.h"

namespace weft {
namespace {

using CaseList = std::vector<Case>;

constexpr size_t kManyShapes = 8;  // For layers whose paths depend on their parameters.

size_t DrawOffset(Random& random) { return sizeof(float) * random.Integer(0, 5); }
size_t DrawHeadSize(Random& random) { return random.Bits() % 3 == 0 ? 64 : random.Integer(1, 41); }

size_t DrawDepth(Random& random, const Format& format) {
  return format.row_multiple() * random.Integer(1, 1 + 300 / format.row_multiple());
}

Dims DrawDims(Random& random, size_t max_count, size_t max_extent) {
  Dims dims(random.Integer(1, max_count));
  for (size_t& dim : dims) dim = random.Integer(1, max_extent);
  return dims;
}

Layer DrawFullyConnected(Random& random, const Format& format, uint32_t flags) {
  const size_t depth = DrawDepth(random, format);
  const size_t columns = random.Integer(1, 70);
  return FullyConnectedLayer(format.datatype, random.Weights(format.datatype, columns, depth),
                             depth,
                             {flags, Coin(random) ? -INFINITY : -2, Coin(random) ? INFINITY : 3,
                              Coin(random) ? RandomArray(random, {columns}) : Array()});
}

Layer DrawExperts(Random& random, const Format& format, bool shared_input, bool mixed) {
  const size_t depth = DrawDepth(random, format);
  const size_t columns = random.Integer(1, 40);
  std::vector<EncodedMatrix> matrices(random.Integer(1, 5));
  for (EncodedMatrix& matrix : matrices) matrix = random.Weights(format.datatype, columns, depth);
  return ExpertsLayer(format.datatype, matrices, depth,
                      {shared_input, mixed, Coin(random), Coin(random) ? WEFT_FLAG_PRECISE : 0});
}

void AddExpertsCases(CaseList& cases, const std::string& name, bool shared_input) {
  for (const bool mixed : {false, true}) {
    cases.push_back({"experts", name + (mixed ? "_mixed" : ""), [=](Random& r) {
                       return DrawExperts(r, Formats()[r.Bits() % Formats().size()], shared_input,
                                          mixed);
                     }});
  }
}

void AddWeightCases(CaseList& cases, const Format& format) {
  const std::string name = format.name;
  cases.push_back(
      {"fully_connected", name, [&](Random& r) { return DrawFullyConnected(r, format, 0); }});
  cases.push_back({"fully_connected", name + "_precise",
                   [&](Random& r) { return DrawFullyConnected(r, format, WEFT_FLAG_PRECISE); }});
  cases.push_back({"quantize", name, [&](Random& r) {
                     return QuantizeLayer(format.datatype, DrawDepth(r, format));
                   }});
  cases.push_back({"dequantize", name, [&](Random& r) {
                     return DequantizeLayer(format.datatype, DrawDepth(r, format));
                   }});
  cases.push_back({"embedding", name, [&](Random& r) {
                     const size_t channels = DrawDepth(r, format);
                     return EmbeddingLayer(format.datatype,
                                           r.Weights(format.datatype, r.Integer(1, 70), channels),
                                           channels);
                   }});
}

// `features` gives the cache, and a window and a soft cap, if any.
Layer DrawAttention(Random& random, weft_attention_params features, bool sinks,
                    uint32_t flags = 0) {
  features.kv_heads = random.Integer(1, 2);
  features.heads = features.kv_heads * random.Integer(1, 3);
  features.head_size = DrawHeadSize(random);
  features.scale = 1 / std::sqrt(static_cast<float>(features.head_size));
  features.state_offset = DrawOffset(random);
  return AttentionLayer(features, sinks, flags);
}

void AddAttentionCases(CaseList& cases, const std::string& name, weft_datatype type,
                       float cache_scale = 0) {
  const auto features = [=](float soft_cap, size_t window) -> weft_attention_params {
    return {.soft_cap = soft_cap, .window = window, .cache_type = type, .cache_scale = cache_scale};
  };
  const auto add = [&](const char* suffix, const std::function<Layer(Random&)>& make) {
    cases.push_back({"attention", name + suffix, make});
  };
  add("", [=](Random& r) { return DrawAttention(r, features(0, 0), false); });
  add("_sinks_and_cap", [=](Random& r) { return DrawAttention(r, features(2, 0), true); });
  add("_window", [=](Random& r) {
    const size_t window = r.Integer(1, Coin(r) ? 8 : 150);
    return DrawAttention(r, features(0, window), Coin(r));
  });
  add("_unmasked", [=](Random& r) {
    const float soft_cap = Coin(r) ? 0 : 2;
    return DrawAttention(r, features(soft_cap, 0), Coin(r), WEFT_FLAG_ATTENTION_UNMASKED);
  });
}

void AddComputedRopeCases(CaseList& cases, const std::string& name, uint32_t flags) {
  const auto draw = [=](Random& r, size_t kv_heads, size_t kept_channels) -> ComputedRopeOptions {
    const Doubles frequencies = reference::Widen(r.Floats(r.Integer(1, 40)));
    return {r.Integer(1, 5), kv_heads, 2 * frequencies.size() + kept_channels,
            frequencies,     1.25,     flags};
  };
  const auto add = [&](const char* suffix, const std::function<Layer(Random&)>& make) {
    cases.push_back({"computed_rope", name + suffix, make});
  };
  add("", [=](Random& r) { return ComputedRopeLayer(draw(r, r.Integer(1, 3), 0)); });
  add("_no_kv_heads", [=](Random& r) { return ComputedRopeLayer(draw(r, 0, 0)); });
  add("_partial", [=](Random& r) { return ComputedRopeLayer(draw(r, 2, r.Integer(1, 40))); });
  add("_per_token", [=](Random& r) { return PerTokenRopeLayer(draw(r, 1, r.Integer(0, 1) * 6)); });
}

Dims DrawPermutation(Random& random, size_t rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (size_t i = 1; i < rank; ++i) std::swap(axes[i], axes[random.Integer(0, i)]);
  return axes;
}

// From the front or from the end.
int32_t NameAxis(Random& random, size_t axis, size_t rank) {
  return static_cast<int32_t>(axis - (Coin(random) ? rank : 0));
}

Layer DrawSlice(Random& random, weft_datatype type) {
  Offsets offsets(random.Integer(1, 4));
  Dims sizes(offsets.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (Coin(random)) continue;
    offsets[i] = static_cast<int64_t>(random.Integer(0, 6)) - 3;
    sizes[i] = random.Integer(0, offsets[i] < 0 ? -offsets[i] : 3);
  }
  return SliceLayer(type, offsets, sizes);
}

Layer DrawConcatenate(Random& random, weft_datatype type) {
  const size_t rank = random.Integer(1, 4);
  const size_t inputs = random.Integer(1, Coin(random) ? 3 : WEFT_MAX_NODE_INPUTS);
  return ConcatenateLayer(type, rank, NameAxis(random, random.Bits() % rank, rank), inputs);
}

Layer DrawPad(Random& random, weft_datatype type) {
  Dims before(random.Integer(1, 3));
  Dims after = before;
  for (size_t i = 0; i < before.size(); ++i) {
    before[i] = random.Integer(0, 2);
    after[i] = random.Integer(0, before.size() == 1 ? 2000 : 2);
  }
  return PadLayer(type, before, after, 7);
}

Layer DrawReduce(Random& random, weft_reduce_operator function) {
  const size_t rank = random.Integer(1, WEFT_MAX_TENSOR_DIMS);
  Offsets axes;
  for (const size_t axis : DrawPermutation(random, rank)) {
    if (axes.empty() || Coin(random)) axes.push_back(NameAxis(random, axis, rank));
  }
  return ReduceLayer(function, rank, axes, Coin(random) ? WEFT_FLAG_KEEP_DIMS : 0);
}

void AddShapeCases(CaseList& cases, weft_datatype type) {
  const auto add = [&](const char* node, const std::function<Layer(Random&)>& make) {
    cases.push_back({node, weft_get_datatype_name(type), make, kManyShapes});
  };
  add("gather", [=](Random&) { return GatherLayer(type); });
  add("split",
      [=](Random& r) { return SplitLayer(type, DrawDims(r, WEFT_MAX_SPLIT_OUTPUTS, 30)); });
  add("static_reshape", [=](Random& r) { return ReshapeLayer(type, DrawDims(r, 3, 9)); });
  add("static_slice", [=](Random& r) { return DrawSlice(r, type); });
  add("static_transpose", [=](Random& r) {
    return TransposeLayer(type,
                          DrawPermutation(r, r.Integer(2, Coin(r) ? 3 : WEFT_MAX_TENSOR_DIMS)));
  });
  add("concatenate", [=](Random& r) { return DrawConcatenate(r, type); });
  add("static_constant_pad", [=](Random& r) { return DrawPad(r, type); });
}

void AddFloatCases(CaseList& cases, weft_datatype type) {
  const std::string name = weft_get_datatype_name(type);
  for (const weft_datatype to : {kF32, kF16, kBF16}) {
    cases.push_back({"convert", name + "_to_" + weft_get_datatype_name(to),
                     [=](Random&) { return ConvertLayer(type, to); }});
  }
  if (type != kF16) {
    cases.push_back({"nuq_decode", name, [=](Random& r) {
                       const size_t channels = r.Integer(1, 1100);
                       return NuqDecodeLayer(type, channels, r.Uniform(0.5, 4));
                     }});
  }
  if (type != kBF16) {
    cases.push_back({"rope", name, [=](Random&) { return RopeLayer(type, 0); }});
    cases.push_back({"rope", name + "_interleaved",
                     [=](Random&) { return RopeLayer(type, WEFT_FLAG_ROPE_INTERLEAVED); }});
  }
}

// `names` are those of an enumeration, in order.
template <class Enum>
void AddEnumCases(CaseList& cases, const char* node, std::initializer_list<const char*> names,
                  const std::function<Layer(Enum, Random&)>& make, size_t seeds = Case().seeds) {
  int number = 0;
  for (const char* name : names) {
    cases.push_back({node, name,
                     [=, value = static_cast<Enum>(number++)](Random& r) { return make(value, r); },
                     seeds});
  }
}

CaseList ListCases() {
  CaseList cases = {
      {"batch_matrix_multiply", "", [](Random&) { return BatchMatrixMultiplyLayer(0); }},
      {"batch_matrix_multiply", "transposed",
       [](Random&) { return BatchMatrixMultiplyLayer(WEFT_FLAG_TRANSPOSE_B); }},
      {"clamp", "", [](Random&) { return ClampLayer(-1, 2.5); }},
      {"top_k", "", [](Random& r) { return TopKLayer(r.Integer(1, Coin(r) ? 4 : 40)); }},
      {"custom", "", [](Random&) { return CustomLayer(); }},
      {"softmax", "", [](Random&) { return SoftmaxLayer(); }},
      {"rope_table", "",
       [](Random& r) {
         return RopeTableLayer(reference::Widen(r.Floats(r.Integer(1, 40))), 1.25);
       }},
      {"token_shift", "", [](Random& r) { return TokenShiftLayer(DrawOffset(r)); }},
      {"state_read", "", [](Random& r) { return StateReadLayer(r.Integer(1, 5000), 8); }},
      {"state_write", "", [](Random& r) { return StateWriteLayer(DrawOffset(r)); }},
      {"causal_convolution", "",
       [](Random& r) { return CausalConvolutionLayer(r.Integer(1, 5), false, 4); }},
      {"causal_convolution", "biased",
       [](Random& r) { return CausalConvolutionLayer(r.Integer(2, 5), true, 0); }},
      {"linear_scan", "", [](Random& r) { return LinearScanLayer(DrawOffset(r)); }},
      {"wkv4", "", [](Random& r) { return Wkv4Layer(DrawOffset(r)); }},
      {"wkv6", "", [](Random& r) { return Wkv6Layer(DrawHeadSize(r), 12); }},
      {"wkv7", "", [](Random& r) { return Wkv7Layer(DrawHeadSize(r), 20); }},
  };
  AddEnumCases<weft_unary_operator>(
      cases, "unary",
      {"negate", "square", "exp", "tanh", "sigmoid", "silu", "gelu_tanh", "relu", "relu_squared",
       "abs", "square_root", "reciprocal_square_root", "log", "sine", "cosine", "gelu", "softplus"},
      [](weft_unary_operator function, Random&) { return UnaryLayer(function); });
  AddEnumCases<weft_binary_operator>(
      cases, "binary",
      {"add", "subtract", "multiply", "divide", "minimum", "maximum", "squared_difference", "pow"},
      [](weft_binary_operator function, Random&) { return BinaryLayer(function); });
  AddEnumCases<weft_norm>(cases, "norm", {"layer", "rms", "l2"}, [](weft_norm norm, Random& r) {
    const uint64_t bits = r.Bits();
    return NormLayer(norm, r.Integer(1, (bits & 4) != 0 ? 3 : 40), (bits & 1) != 0,
                     (bits & 2) != 0);
  });
  AddEnumCases<weft_reduce_operator>(
      cases, "static_reduce", {"sum", "mean", "max", "argmax"},
      [](weft_reduce_operator function, Random& r) { return DrawReduce(r, function); },
      2 * kManyShapes);
  AddExpertsCases(cases, "shared_input", true);
  AddExpertsCases(cases, "own_inputs", false);
  for (const weft_datatype type : {kF32, kF16, weft_datatype_int32, weft_datatype_uint8})
    AddShapeCases(cases, type);
  for (const Format& format : Formats()) AddWeightCases(cases, format);
  for (const weft_datatype type : {kF32, kF16, kBF16}) AddFloatCases(cases, type);
  AddComputedRopeCases(cases, "split_half", 0);
  AddComputedRopeCases(cases, "interleaved", WEFT_FLAG_ROPE_INTERLEAVED);
  AddAttentionCases(cases, "f32", kF32);
  AddAttentionCases(cases, "f16", kF16);
  AddAttentionCases(cases, "int8", weft_datatype_int8);
  AddAttentionCases(cases, "int8_fixed_scale", weft_datatype_int8, 0.01F);
  return cases;
}

}  // namespace

const std::vector<Case>& Cases() {
  static const CaseList kCases = ListCases();
  return kCases;
}

std::string CaseName(const testing::TestParamInfo<size_t>& info) {
  return Cases()[info.param].name();
}

}  // namespace weft
