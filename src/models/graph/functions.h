// What models add to weft.hpp's functions: rows of heads, and nodes that reserve their own state.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/models/graph/graph.h"
#include "weft.hpp"

namespace weft::models {

// The rows of the tokens that need logits. After the last update of state, no others matter.
inline Value OutputRows(Graph& graph, Value x) { return Gather(x, graph.Use(kOutputRows)); }
void KeepOutputRows(Graph& graph, auto&... values) { ((values = OutputRows(graph, values)), ...); }

std::vector<Value> SplitEvenly(Value x, size_t parts);

// From [tokens, width] to [tokens, heads, head_size], and back.
Value SplitHeads(Value x, size_t head_size);
Value MergeHeads(Value x);

// [tokens, heads, 1]: the sum of each head.
Value HeadSums(Value x, size_t head_size);

// Scales each head to unit length.
Value NormalizeHeads(Value x, size_t head_size);

// The recurrences of weft.h.
Value Wkv4(Graph& graph, Value key, Value value, Value decay, Value bonus);
Value Wkv6(Graph& graph, size_t head_size, Value receptance, Value key, Value value, Value decay,
           Value bonus);
Value Wkv7(Graph& graph, size_t head_size, Value receptance, Value key, Value value, Value decay,
           Value probe, Value removal);

// A table of cosines and sines that layers share, and the flags for weft_define_rope.
struct Rotation {
  Value table;
  uint32_t flags;
};
Value Rotate(Value x, const Rotation& rotation);

// Adds a KV cache to the graph, and chooses `params.cache_type`.
Value Attention(Graph& graph, weft_attention_params params, Value query, Value key, Value value,
                Value sinks = {});

}  // namespace weft::models
