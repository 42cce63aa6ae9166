#include "src/models/graph/functions.h"

#include <algorithm>
#include <initializer_list>

namespace weft::models {
namespace {

Value Binary(weft_binary_operator function, Value a, Value b) {
  return a.graph->Node(std::max(a.width, b.width), weft_define_binary, function, a.id, b.id);
}

Value Scalar(Graph* graph, float value) { return graph->Constant({&value, 1}); }

Value Reshape(Value x, std::initializer_list<size_t> dims) {
  return x.graph->Node(x.width, weft_define_static_reshape, dims.size(), dims.begin(), x.id);
}

// A node shaped like `x` whose last inputs are the sequences and their recurrent state.
Value Recurrence(Value x, auto define, auto... arguments) {
  Graph& graph = *x.graph;
  return graph.Node(x.width, define, arguments..., graph.Input(kSequences), graph.Input(kStates));
}

}  // namespace

Value operator+(Value a, Value b) { return Binary(weft_binary_add, a, b); }
Value operator-(Value a, Value b) { return Binary(weft_binary_subtract, a, b); }
Value operator*(Value a, Value b) { return Binary(weft_binary_multiply, a, b); }
Value operator+(Value a, float b) { return a + Scalar(a.graph, b); }
Value operator-(Value a, float b) { return a - Scalar(a.graph, b); }
Value operator*(Value a, float b) { return a * Scalar(a.graph, b); }

Value Apply(weft_unary_operator function, Value x) {
  return x.graph->Node(x.width, weft_define_unary, function, x.id);
}

Value OutputRows(Value x) {
  return x.graph->Node(x.width, weft_define_gather, x.id, x.graph->Input(kOutputRows));
}

std::vector<Value> Split(Value x, size_t parts) {
  const std::vector<size_t> widths(parts, x.width / parts);
  std::vector<Value> outputs;
  std::vector<uint32_t> ids;
  for (const size_t width : widths) {
    outputs.push_back(x.graph->Internal(width));
    ids.push_back(outputs.back().id);
  }
  ThrowIfFailed(weft_define_split(x.graph->subgraph(), parts, widths.data(), x.id, ids.data(), 0));
  return outputs;
}

Value SplitHeads(Value x, size_t head_size) {
  return Reshape(x, {0, x.width / head_size, head_size});
}

Value MergeHeads(Value x) { return Reshape(x, {0, x.width}); }

Value HeadSums(Value x, size_t head_size) {
  return x.graph->Node(x.width / head_size, weft_define_row_sum, SplitHeads(x, head_size).id);
}

Value NormalizeHeads(Value x, size_t head_size) {
  constexpr float kShortestLength = 1e-12F;  // As in torch.nn.functional.normalize.
  return x.graph->Node(x.width, weft_define_norm, weft_norm_l2, x.width / head_size,
                       kShortestLength, x.id, WEFT_INVALID_VALUE_ID, WEFT_INVALID_VALUE_ID);
}

Value TokenShift(Value x, size_t state_offset) {
  return Recurrence(x, weft_define_token_shift, state_offset, x.id);
}

Value Wkv4(Value key, Value value, Value decay, Value bonus) {
  constexpr float kInitialExponent = -1e30F;
  const size_t offset = key.graph->AddState(2 * key.width);
  key.graph->AddState(key.width, kInitialExponent);
  return Recurrence(key, weft_define_wkv4, offset, key.id, value.id, decay.id, bonus.id);
}

Value Wkv6(size_t head_size, Value receptance, Value key, Value value, Value decay, Value bonus) {
  return Recurrence(key, weft_define_wkv6, head_size, key.graph->AddState(key.width * head_size),
                    receptance.id, key.id, value.id, decay.id, bonus.id);
}

Value Wkv7(size_t head_size, Value receptance, Value key, Value value, Value decay, Value probe,
           Value removal) {
  return Recurrence(key, weft_define_wkv7, head_size, key.graph->AddState(key.width * head_size),
                    receptance.id, key.id, value.id, decay.id, probe.id, removal.id);
}

Value Rotate(Value x, const Rotation& rotation) {
  const Value heads = SplitHeads(x, rotation.table.width);
  const Value output = x.graph->Internal(x.width);
  ThrowIfFailed(weft_define_rope(x.graph->subgraph(), 0, heads.id, rotation.table.id, output.id,
                                 rotation.flags));
  return MergeHeads(output);
}

Value Attention(Value query, Value key, Value value, weft_attention_params params) {
  Graph& graph = *query.graph;
  params.cache_type = graph.precise() ? weft_datatype_fp32 : weft_datatype_fp16;
  size_t page_bytes = 0;
  ThrowIfFailed(weft_get_attention_page_size(&params, &page_bytes));
  const PageTable table = graph.AddPageBytes(params.window, page_bytes);
  params.state_offset = table.page_bytes;
  return graph.Node(query.width, weft_define_attention, &params, query.id, key.id, value.id,
                    WEFT_INVALID_VALUE_ID, graph.Input(kSequences), graph.Input(table.input));
}

}  // namespace weft::models
