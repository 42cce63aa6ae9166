#include "src/models/graph/functions.h"

namespace weft::models {
namespace {

// The recurrences of versions 5 to 7, with a matrix for each head.
Value MatrixRecurrence(Graph& graph, auto define, size_t head_size, Value first, auto... others) {
  const State state = graph.AddState(first.channels() * head_size);
  return NodeLike(first, define, head_size, state.offset, first, others..., state.sequences,
                  state.table);
}

}  // namespace

std::vector<Value> SplitEvenly(Value x, size_t parts) {
  return Split(x, Dims(parts, x.channels() / parts));
}

Value SplitHeads(Value x, size_t head_size) {
  return Reshape(x, {0, x.channels() / head_size, head_size});
}

Value MergeHeads(Value x) { return Reshape(x, {0, x.dims()[1] * x.channels()}); }

Value HeadSums(Value x, size_t head_size) {
  return Reduce(weft_reduce_sum, SplitHeads(x, head_size), {-1}, WEFT_FLAG_KEEP_DIMS);
}

Value NormalizeHeads(Value x, size_t head_size) {
  constexpr float kShortestLength = 1e-12F;  // As in torch.nn.functional.normalize.
  return Normalize(weft_norm_l2, x, kShortestLength, {}, {}, x.channels() / head_size);
}

Value Wkv4(Graph& graph, Value key, Value value, Value decay, Value bonus) {
  constexpr float kInitialExponent = -1e30F;
  const State state = graph.AddState(2 * key.channels());
  graph.AddState(key.channels(), kInitialExponent);
  return NodeLike(key, weft_define_wkv4, state.offset, key, value, decay, bonus, state.sequences,
                  state.table);
}

Value Wkv6(Graph& graph, size_t head_size, Value receptance, Value key, Value value, Value decay,
           Value bonus) {
  return MatrixRecurrence(graph, weft_define_wkv6, head_size, receptance, key, value, decay, bonus);
}

Value Wkv7(Graph& graph, size_t head_size, Value receptance, Value key, Value value, Value decay,
           Value probe, Value removal) {
  return MatrixRecurrence(graph, weft_define_wkv7, head_size, receptance, key, value, decay, probe,
                          removal);
}

Value Rotate(Value x, const Rotation& rotation) {
  return MergeHeads(Rope(SplitHeads(x, rotation.table.channels()), rotation.table, rotation.flags));
}

Value Attention(Graph& graph, weft_attention_params params, Value query, Value key, Value value,
                Value sinks) {
  params.cache_type = graph.precise() ? weft_datatype_fp32 : weft_datatype_fp16;
  size_t page_bytes = 0;
  ThrowIfFailed(weft_get_attention_page_size(&params, &page_bytes));
  return Attend(graph.AddPageBytes(params.window, page_bytes), params, query, key, value, sinks);
}

}  // namespace weft::models
