// The nodes without parameters of their own, as expressions over values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/models/graph/graph.h"
#include "weft.h"

namespace weft::models {

Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator+(Value a, float b);
Value operator-(Value a, float b);
Value operator*(Value a, float b);

Value Apply(weft_unary_operator function, Value x);
inline Value operator-(Value x) { return Apply(weft_unary_negate, x); }
inline Value Exp(Value x) { return Apply(weft_unary_exp, x); }
inline Value Tanh(Value x) { return Apply(weft_unary_tanh, x); }
inline Value Sigmoid(Value x) { return Apply(weft_unary_sigmoid, x); }
inline Value Silu(Value x) { return Apply(weft_unary_silu, x); }
inline Value ReluSquared(Value x) { return Apply(weft_unary_relu_squared, x); }

// The rows of the tokens that need logits. After the last update of state, no others matter.
Value OutputRows(Value x);
void KeepOutputRows(auto&... values) { ((values = OutputRows(values)), ...); }

// Cuts each row into equal parts.
std::vector<Value> Split(Value x, size_t parts);

// From [tokens, width] to [tokens, heads, head_size], and back.
Value SplitHeads(Value x, size_t head_size);
Value MergeHeads(Value x);

// [tokens, heads, 1]: the sum of each head.
Value HeadSums(Value x, size_t head_size);

// Scales each head to unit length.
Value NormalizeHeads(Value x, size_t head_size);

// The row of the previous token, which waits between batches at `state_offset`.
Value TokenShift(Value x, size_t state_offset);

// The recurrences of weft.h. Each adds its state to the graph.
Value Wkv4(Value key, Value value, Value decay, Value bonus);
Value Wkv6(size_t head_size, Value receptance, Value key, Value value, Value decay, Value bonus);
Value Wkv7(size_t head_size, Value receptance, Value key, Value value, Value decay, Value probe,
           Value removal);

// A table of cosines and sines that all layers share, and the flags for weft_define_rope.
struct Rotation {
  Value table;
  uint32_t flags;
};
Value Rotate(Value x, const Rotation& rotation);

// Adds a KV cache to the graph, and chooses `params.cache_type` and `params.state_offset`.
Value Attention(Value query, Value key, Value value, weft_attention_params params);

}  // namespace weft::models
