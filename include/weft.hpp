// A header-only C++17 layer over weft.h: handles have owners, failures throw weft::Error, and a
// graph reads like its formula:
//
//   weft::Subgraph graph;
//   const weft::Value x = graph.Input({1, 64});
//   const weft::Value y = graph.Output(x + Linear(Silu(Linear(x, gate)) * Linear(x, up), down));
//
// Shapes, types, threads and errors are those of the weft.h function that each one calls.
#ifndef WEFT_HPP_
#define WEFT_HPP_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft.h"
#include "weft_error.hpp"

// The inline namespace keeps these names apart from the library's own in a static link.
namespace weft {
inline namespace cpp {

// ---- Statuses and handles ----------------------------------------------------------------------

inline void ThrowIfFailed(weft_status status) {
  if (status != weft_status_success) throw Error(status, weft_last_error());
}

template <auto Delete>
struct CallDelete {
  template <class T>
  void operator()(T* handle) const {
    Delete(handle);
  }
};

// Owns any handle of weft.h or weft_llm.h.
template <class Handle, auto Delete>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CallDelete<Delete>>;

// Calls a function whose last parameter receives a new handle.
template <class Owner, class Create, class... Arguments>
Owner CreateOwned(Create create, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  ThrowIfFailed(create(arguments..., &handle));
  return Owner(handle);
}

using Operator = Owned<weft_operator_t, weft_delete_operator>;
using Weights = Owned<weft_weights_t, weft_release_weights>;
using Workspace = Owned<weft_workspace_t, weft_release_workspace>;
using Dims = std::vector<size_t>;

inline void Initialize(const weft_allocator* allocator = nullptr) {
  ThrowIfFailed(weft_initialize(allocator));
}

// Converts f32 `data` [outputs, inputs] to `type`.
inline Weights PackWeights(weft_datatype type, size_t outputs, size_t inputs, const float* data,
                           pthreadpool_t pool = nullptr) {
  return CreateOwned<Weights>(weft_pack_weights, weft_datatype_fp32, type, outputs, inputs, data,
                              0U, pool);
}

// ---- Subgraphs and runtimes --------------------------------------------------------------------

class Subgraph;

// A tensor of a subgraph. `Value()` is an optional input that is left out.
class Value {
 public:
  Value() = default;
  Value(Subgraph& graph, uint32_t id) : graph_(&graph), id_(id) {}

  explicit operator bool() const { return graph_ != nullptr; }
  uint32_t id() const { return id_; }
  Subgraph& graph() const {
    if (graph_ == nullptr) throw Error(weft_status_invalid_parameter, "a value is missing");
    return *graph_;
  }

  // As defined or inferred. A runtime that was reshaped has its own shapes.
  weft_datatype datatype() const { return Describe().first; }
  Dims dims() const { return Describe().second; }
  size_t channels() const {
    const Dims extents = dims();
    return extents.empty() ? 1 : extents.back();
  }

  // For Runtime::Setup. Only an input's buffer may be const.
  weft_external_value Bind(const void* data) const { return {id_, const_cast<void*>(data)}; }

 private:
  std::pair<weft_datatype, Dims> Describe() const;

  Subgraph* graph_ = nullptr;
  uint32_t id_ = WEFT_INVALID_VALUE_ID;
};

// Its values point to it, so it cannot move.
class Subgraph {
 public:
  explicit Subgraph(uint32_t max_inputs = 32)
      : handle_(CreateOwned<Handle>(weft_create_subgraph, max_inputs, 0U)) {}
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  weft_subgraph_t get() const { return handle_.get(); }

  Value Define(weft_datatype datatype, const Dims& dims = {}, const void* data = nullptr,
               uint32_t external_id = WEFT_INVALID_VALUE_ID, uint32_t flags = 0) {
    uint32_t id = 0;
    ThrowIfFailed(weft_define_tensor_value(get(), datatype, dims.size(), dims.data(), data,
                                           external_id, flags, &id));
    return {*this, id};
  }
  // Inputs take the external ids from 0 on.
  Value Input(const Dims& dims, weft_datatype datatype = weft_datatype_fp32) {
    const Value input = Define(datatype, dims, nullptr, inputs_, WEFT_VALUE_FLAG_EXTERNAL_INPUT);
    ++inputs_;
    return input;
  }
  Value Constant(const Dims& dims, const float* values) {
    return Define(weft_datatype_fp32, dims, values);
  }
  Value Constant(const std::vector<float>& values) {
    return Constant({values.size()}, values.data());
  }
  // Makes `value` an external output, and returns it.
  Value Output(Value value) {
    Add(weft_mark_external_output, value);
    return value;
  }

  // Calls any weft_define_X on this subgraph. An argument may be a Value in place of its id.
  template <class Function, class... Arguments>
  void Add(Function define, Arguments... arguments) {
    ThrowIfFailed(define(get(), Unwrap(arguments)...));
  }
  // The same, for one whose last parameters are an output and flags. Returns that output.
  template <class Function, class... Arguments>
  Value Node(weft_datatype datatype, uint32_t flags, Function define, Arguments... arguments) {
    const Value output = Define(datatype);
    Add(define, arguments..., output, flags);
    return output;
  }
  std::vector<uint32_t> Ids(const std::vector<Value>& values) const {
    std::vector<uint32_t> ids;
    ids.reserve(values.size());
    for (const Value value : values) ids.push_back(Unwrap(value));
    return ids;
  }

 private:
  uint32_t Unwrap(Value value) const {
    if (!value || &value.graph() == this) return value.id();
    throw Error(weft_status_invalid_parameter, "a value belongs to another subgraph");
  }
  template <class T>
  static T Unwrap(T argument) {
    return argument;
  }

  using Handle = Owned<weft_subgraph_t, weft_delete_subgraph>;
  Handle handle_;
  uint32_t inputs_ = 0;
};

inline std::pair<weft_datatype, Dims> Value::Describe() const {
  std::pair<weft_datatype, Dims> info = {weft_datatype_invalid, Dims(WEFT_MAX_TENSOR_DIMS)};
  size_t rank = 0;
  ThrowIfFailed(weft_get_value_info(graph().get(), id_, &info.first, &rank, info.second.data()));
  info.second.resize(rank);
  return info;
}

// Reads only the ids of the values that it is given, so it may outlive their subgraph.
class Runtime {
 public:
  explicit Runtime(const Subgraph& graph, pthreadpool_t pool = nullptr, uint32_t flags = 0,
                   const Workspace& workspace = nullptr)
      : handle_(CreateOwned<Handle>(weft_create_runtime_in_workspace, graph.get(), workspace.get(),
                                    pool, flags)) {}

  weft_runtime_t get() const { return handle_.get(); }

  // Gives some inputs new shapes, and infers the others. Needs a new Setup.
  void Reshape(std::initializer_list<std::pair<Value, Dims>> inputs) {
    for (const auto& [input, dims] : inputs) {
      ThrowIfFailed(weft_reshape_external_value(get(), input.id(), dims.size(), dims.data()));
    }
    ThrowIfFailed(weft_reshape_runtime(get()));
  }
  Dims DimsOf(Value external) const {
    Dims dims(WEFT_MAX_TENSOR_DIMS);
    size_t rank = 0;
    ThrowIfFailed(weft_get_external_value_shape(get(), external.id(), &rank, dims.data()));
    dims.resize(rank);
    return dims;
  }
  // Takes a Value::Bind for every input and output.
  void Setup(std::initializer_list<weft_external_value> bindings) {
    ThrowIfFailed(weft_setup_runtime(get(), bindings.size(), bindings.begin()));
  }
  void Invoke() { ThrowIfFailed(weft_invoke_runtime(get())); }

 private:
  using Handle = Owned<weft_runtime_t, weft_delete_runtime>;
  Handle handle_;
};

// Adds a node without flags whose output has the type of `x`.
template <class Function, class... Arguments>
Value NodeLike(Value x, Function define, Arguments... arguments) {
  return x.graph().Node(x.datatype(), 0, define, arguments...);
}

// ---- Elementwise -------------------------------------------------------------------------------

inline Value Apply(weft_unary_operator function, Value x) {
  return NodeLike(x, weft_define_unary, function, x);
}
inline Value operator-(Value x) { return Apply(weft_unary_negate, x); }
inline Value Abs(Value x) { return Apply(weft_unary_abs, x); }
inline Value Square(Value x) { return Apply(weft_unary_square, x); }
inline Value Sqrt(Value x) { return Apply(weft_unary_square_root, x); }
inline Value Rsqrt(Value x) { return Apply(weft_unary_reciprocal_square_root, x); }
inline Value Exp(Value x) { return Apply(weft_unary_exp, x); }
inline Value Log(Value x) { return Apply(weft_unary_log, x); }
inline Value Sin(Value x) { return Apply(weft_unary_sine, x); }
inline Value Cos(Value x) { return Apply(weft_unary_cosine, x); }
inline Value Tanh(Value x) { return Apply(weft_unary_tanh, x); }
inline Value Sigmoid(Value x) { return Apply(weft_unary_sigmoid, x); }
inline Value Silu(Value x) { return Apply(weft_unary_silu, x); }
inline Value Gelu(Value x) { return Apply(weft_unary_gelu, x); }
inline Value GeluTanh(Value x) { return Apply(weft_unary_gelu_tanh, x); }
inline Value Softplus(Value x) { return Apply(weft_unary_softplus, x); }
inline Value Relu(Value x) { return Apply(weft_unary_relu, x); }
inline Value ReluSquared(Value x) { return Apply(weft_unary_relu_squared, x); }
inline Value Clamp(Value x, float min, float max) {
  return NodeLike(x, weft_define_clamp, min, max, x);
}

// Either side of a binary operator: a value or a number.
struct Operand {
  Operand(Value tensor) : value(tensor) {}                    // NOLINT(google-explicit-constructor)
  Operand(float scalar) : number(scalar), is_number(true) {}  // NOLINT(google-explicit-constructor)
  Value In(Subgraph& graph) const { return is_number ? graph.Constant({}, &number) : value; }

  Value value;
  float number = 0;
  bool is_number = false;
};

inline Value Apply(weft_binary_operator function, Operand a, Operand b) {
  const Value like = a.is_number ? b.value : a.value;
  return NodeLike(like, weft_define_binary, function, a.In(like.graph()), b.In(like.graph()));
}
inline Value operator+(Operand a, Operand b) { return Apply(weft_binary_add, a, b); }
inline Value operator-(Operand a, Operand b) { return Apply(weft_binary_subtract, a, b); }
inline Value operator*(Operand a, Operand b) { return Apply(weft_binary_multiply, a, b); }
inline Value operator/(Operand a, Operand b) { return Apply(weft_binary_divide, a, b); }
inline Value Minimum(Operand a, Operand b) { return Apply(weft_binary_minimum, a, b); }
inline Value Maximum(Operand a, Operand b) { return Apply(weft_binary_maximum, a, b); }
inline Value Pow(Operand a, Operand b) { return Apply(weft_binary_pow, a, b); }
inline Value SquaredDifference(Operand a, Operand b) {
  return Apply(weft_binary_squared_difference, a, b);
}

// ---- Matrices ----------------------------------------------------------------------------------

inline Value Linear(Value x, const Weights& weights, Value bias = {}, uint32_t flags = 0) {
  return x.graph().Node(x.datatype(), flags, weft_define_fully_connected, -INFINITY, INFINITY, x,
                        weights.get(), bias);
}
inline Value Embed(Value indices, const Weights& weights) {
  return indices.graph().Node(weft_datatype_fp32, 0, weft_define_embedding, weights.get(), indices);
}
inline Value MatMul(Value a, Value b, uint32_t flags = 0) {
  return a.graph().Node(a.datatype(), flags, weft_define_batch_matrix_multiply, a, b);
}

// ---- Norms and reductions ----------------------------------------------------------------------

inline Value Normalize(weft_norm norm, Value x, float epsilon, Value scale = {}, Value bias = {},
                       size_t groups = 1) {
  return NodeLike(x, weft_define_norm, norm, groups, epsilon, x, scale, bias);
}
inline Value Softmax(Value x) { return NodeLike(x, weft_define_softmax, x); }

inline Value Reduce(weft_reduce_operator function, Value x, const std::vector<int64_t>& axes,
                    uint32_t flags = 0) {
  const weft_datatype type = function == weft_reduce_argmax ? weft_datatype_int32 : x.datatype();
  return x.graph().Node(type, flags, weft_define_static_reduce, function, axes.size(), axes.data(),
                        x);
}
// The values, then their indices.
inline std::pair<Value, Value> TopK(Value x, size_t k) {
  const Value values = x.graph().Define(x.datatype());
  return {values, x.graph().Node(weft_datatype_int32, 0, weft_define_top_k, k, x, values)};
}

// ---- Shapes and types --------------------------------------------------------------------------

inline Value Convert(Value x, weft_datatype datatype) {
  return x.graph().Node(datatype, 0, weft_define_convert, x);
}
inline Value Gather(Value x, Value indices) { return NodeLike(x, weft_define_gather, x, indices); }
// One of `dims` may be 0, for the rest.
inline Value Reshape(Value x, const Dims& dims) {
  return NodeLike(x, weft_define_static_reshape, dims.size(), dims.data(), x);
}
inline Value Transpose(Value x, const Dims& permutation) {
  return NodeLike(x, weft_define_static_transpose, permutation.size(), permutation.data(), x);
}
// Takes an offset and a size for each axis.
inline Value Slice(Value x, const std::vector<std::pair<int64_t, size_t>>& ranges) {
  std::vector<int64_t> offsets;
  Dims sizes;
  for (const auto& [offset, size] : ranges) {
    offsets.push_back(offset);
    sizes.push_back(size);
  }
  return NodeLike(x, weft_define_static_slice, ranges.size(), offsets.data(), sizes.data(), x);
}
// Takes the paddings before and after each axis.
inline Value Pad(Value x, const std::vector<std::pair<size_t, size_t>>& paddings, float fill = 0) {
  Dims before;
  Dims after;
  for (const auto& [first, second] : paddings) {
    before.push_back(first);
    after.push_back(second);
  }
  return NodeLike(x, weft_define_static_constant_pad, paddings.size(), before.data(), after.data(),
                  fill, x);
}
inline std::vector<Value> Split(Value x, const Dims& channels) {
  std::vector<Value> parts(channels.size());
  for (Value& part : parts) part = x.graph().Define(x.datatype());
  x.graph().Add(weft_define_split, parts.size(), channels.data(), x, x.graph().Ids(parts).data(),
                0U);
  return parts;
}
inline Value Concatenate(const std::vector<Value>& parts, int32_t axis = -1) {
  const Value first = parts.empty() ? Value() : parts.front();
  return NodeLike(first, weft_define_concatenate, axis, parts.size(),
                  first.graph().Ids(parts).data());
}

// ---- Positions and state -----------------------------------------------------------------------

inline Value RopeTable(Value positions, const std::vector<double>& frequencies,
                       double magnitude = 1) {
  return positions.graph().Node(weft_datatype_fp32, 0, weft_define_rope_table,
                                2 * frequencies.size(), frequencies.data(), magnitude, positions);
}
inline Value Rope(Value x, Value table, uint32_t flags = 0) {
  return x.graph().Node(x.datatype(), flags, weft_define_rope, size_t{0}, x, table);
}

// One node's part of each sequence's state: the bytes from `offset` on.
struct State {
  Value sequences;
  Value table;
  size_t offset = 0;
};

inline Value ReadState(const State& state, size_t channels) {
  return state.table.graph().Node(weft_datatype_fp32, 0, weft_define_state_read, channels,
                                  state.offset, state.sequences, state.table);
}
inline void WriteState(const State& state, Value x) {
  x.graph().Add(weft_define_state_write, state.offset, x, state.sequences, state.table, 0U);
}
inline Value TokenShift(const State& state, Value x) {
  return NodeLike(x, weft_define_token_shift, state.offset, x, state.sequences, state.table);
}
inline Value CausalConvolution(const State& state, Value x, Value filter, Value bias = {}) {
  return NodeLike(x, weft_define_causal_convolution, state.offset, x, filter, bias, state.sequences,
                  state.table);
}
// h = gate * h + x
inline Value LinearScan(const State& state, Value gate, Value x) {
  return NodeLike(x, weft_define_linear_scan, state.offset, x, gate, state.sequences, state.table);
}
// `pages.offset` takes the place of `params.state_offset`.
inline Value Attend(const State& pages, weft_attention_params params, Value query, Value key,
                    Value value, Value sinks = {}, uint32_t flags = 0) {
  params.state_offset = pages.offset;
  return query.graph().Node(query.datatype(), flags, weft_define_attention, &params, query, key,
                            value, sinks, pages.sequences, pages.table);
}

// A custom node with one output, of the first input's type.
inline Value Custom(const weft_custom_params& params, const std::vector<Value>& inputs) {
  const Value first = inputs.empty() ? Value() : inputs.front();
  Subgraph& graph = first.graph();
  const Value output = graph.Define(first.datatype());
  graph.Add(weft_define_custom, &params, inputs.size(), graph.Ids(inputs).data(), size_t{1},
            graph.Ids({output}).data(), 0U);
  return output;
}

}  // namespace cpp
}  // namespace weft

#endif  // WEFT_HPP_
