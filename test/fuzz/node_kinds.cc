// One function for each weft_define_X.
#include <algorithm>
#include <array>
#include <numeric>

#include "test/fuzz/graph_builder.h"

namespace weft::fuzz {
namespace {

constexpr weft_datatype kInt32 = weft_datatype_int32;
constexpr weft_datatype kBytes = weft_datatype_uint8;
constexpr size_t kMaxFrequencies = 256;

// Mostly one for each axis of `x`.
template <class T>
std::vector<T> PerAxis(GraphBuilder& g, const Operand& x, const auto& choose) {
  std::vector<T> items(g.Rarely() ? g.Below(8) : x.dims.size());
  for (T& item : items) item = choose();
  return items;
}

double RowBytes(const Operand& x) { return 4.0 * static_cast<double>(x.channels()); }

// ---- Matrices

void FullyConnected(GraphBuilder& g) {
  const Operand x = g.Rows();
  const size_t outputs = g.Size(32);
  const Weights weights = g.Pack(g.WeightType(), outputs, x.channels());
  g.Add(weft_define_fully_connected, g.Real(-INFINITY), g.Real(INFINITY), x.id, weights.get(),
        g.Optional({outputs}), g.Output(), g.Flags(WEFT_FLAG_PRECISE));
}

void Experts(GraphBuilder& g) {
  const Operand x = g.Sometimes() ? g.Input({g.tokens, 2, 32}) : g.Rows();
  const Dims choices = {x.rows(), g.Size(2)};
  const size_t outputs = g.Size(32);
  const weft_datatype type = g.WeightType();
  const Weights first = g.Pack(type, outputs, x.channels());
  const Weights other = g.Pack(g.Rarely() ? g.WeightType() : type, outputs, x.channels());
  const std::array experts = {first.get(), other.get(), first.get()};
  const size_t count = experts.size() - g.Below(experts.size() + 1);
  g.Add(weft_define_experts, count, experts.data(), x.id, g.Like(choices, kInt32),
        g.Optional({count, outputs}), g.Optional(choices), g.Output(), g.Flags(WEFT_FLAG_PRECISE));
}

void BatchMatrixMultiply(GraphBuilder& g) {
  const Operand a = g.Rows();
  const uint32_t flags = g.Flags(WEFT_FLAG_TRANSPOSE_B);
  Dims b = {a.channels(), g.Size(5)};
  if (flags != 0) std::swap(b[0], b[1]);
  for (size_t axes = g.Below(3); axes > 0; --axes) b.insert(b.begin(), g.Size(2));
  g.Add(weft_define_batch_matrix_multiply, a.id, g.Like(b), g.Output(), flags);
}

void Gather(GraphBuilder& g) {
  const Operand x = g.Rows();
  g.Add(weft_define_gather, x.id, g.Input({g.tokens}, kInt32).id, g.Output(x.type), g.Flags());
}

void Embedding(GraphBuilder& g) {
  const Weights weights = g.Pack(g.WeightType(), g.Size(5), g.Size(32));
  g.Add(weft_define_embedding, weights.get(), g.Input({g.tokens}, kInt32).id, g.Output(),
        g.Flags());
}

// ---- Shapes

void Split(GraphBuilder& g) {
  const Operand x = g.Rows();
  Dims channels(g.Rarely() ? g.Below(10) : 2 + g.Below(3));
  std::vector<uint32_t> outputs;
  size_t rest = x.channels();
  for (size_t& part : channels) {
    part = &part == &channels.back() ? rest : g.Size(rest / 2);
    rest -= part;
    outputs.push_back(g.Output(x.type));
  }
  g.Add(weft_define_split, channels.size(), channels.data(), x.id, outputs.data(), g.Flags());
}

void Reshape(GraphBuilder& g) {
  const Operand x = g.Rows();
  Dims dims(1 + g.Below(7));
  for (size_t& extent : dims) extent = g.Size(&extent == dims.data() ? 0 : 2);
  g.Add(weft_define_static_reshape, dims.size(), dims.data(), x.id, g.Output(x.type), g.Flags());
}

void Slice(GraphBuilder& g) {
  const Operand x = g.Rows();
  const auto offsets = PerAxis<int64_t>(g, x, [&] { return g.Index(0); });
  Dims sizes(offsets.size());
  for (size_t& size : sizes) size = g.Size(0);
  g.Add(weft_define_static_slice, sizes.size(), offsets.data(), sizes.data(), x.id,
        g.Output(x.type), g.Flags());
}

void Transpose(GraphBuilder& g) {
  const Operand x = g.Rows();
  size_t next = 0;
  Dims order = PerAxis<size_t>(g, x, [&] { return g.Rarely() ? g.Size(0) : next++; });
  for (size_t& axis : order) std::swap(axis, order[g.Below(order.size())]);
  g.Add(weft_define_static_transpose, order.size(), order.data(), x.id, g.Output(x.type),
        g.Flags());
}

void Concatenate(GraphBuilder& g) {
  const Operand x = g.Rows();
  std::vector<uint32_t> inputs(g.Rarely() ? g.Below(18) : 1 + g.Below(3), x.id);
  for (size_t i = 1; i < inputs.size(); ++i) inputs[i] = g.Like(x.dims, x.type);
  g.Add(weft_define_concatenate, static_cast<int32_t>(g.Index(1)), inputs.size(), inputs.data(),
        g.Output(x.type), g.Flags());
}

void Pad(GraphBuilder& g) {
  const Operand x = g.Rows();
  const Dims before = PerAxis<size_t>(g, x, [&] { return g.Size(0); });
  Dims after(before.size());
  for (size_t& size : after) size = g.Size(1);
  g.Add(weft_define_static_constant_pad, before.size(), before.data(), after.data(), g.Real(2),
        x.id, g.Output(x.type), g.Flags());
}

// ---- Conversions

void Convert(GraphBuilder& g) {
  const auto type = static_cast<weft_datatype>(weft_datatype_bf16 - g.Below(3));
  g.Add(weft_define_convert, g.Rows().id, g.Output(type), g.Flags());
}

void Quantize(GraphBuilder& g) {
  g.Add(weft_define_quantize, g.WeightType(), g.Rows().id, g.Output(kBytes), g.Flags());
}

void Dequantize(GraphBuilder& g) {
  const weft_datatype type = g.WeightType();
  const size_t channels = g.Size(32);
  size_t bytes = 1;
  Succeeded(weft_get_row_size(type, channels, &bytes));
  g.Add(weft_define_dequantize, type, channels, g.Like({g.tokens, bytes}, kBytes), g.Output(),
        g.Flags());
}

void NuqDecode(GraphBuilder& g) {
  const size_t channels = g.Size(32);
  size_t bytes = 1;
  Succeeded(weft_get_nuq_stream_size(channels, &bytes));
  g.Add(weft_define_nuq_decode, channels, g.Real(1), g.Like({g.tokens, bytes}, kBytes),
        g.Output(g.Sometimes() ? weft_datatype_bf16 : weft_datatype_fp32), g.Flags());
}

// ---- Rows

void Unary(GraphBuilder& g) {
  g.Add(weft_define_unary, static_cast<weft_unary_operator>(g.Below(18)), g.Rows().id, g.Output(),
        g.Flags());
}

void Clamp(GraphBuilder& g) {
  g.Add(weft_define_clamp, g.Real(-1), g.Real(1), g.Rows().id, g.Output(), g.Flags());
}

void Binary(GraphBuilder& g) {
  const Operand a = g.Rows();
  Dims dims = a.dims;
  for (size_t& extent : dims) extent = g.Sometimes() ? 1 : extent;
  if (g.Sometimes()) dims = Dims(g.Below(2), a.channels());
  std::array ids = {a.id, g.Like(dims)};
  if (g.Sometimes()) std::swap(ids[0], ids[1]);
  g.Add(weft_define_binary, static_cast<weft_binary_operator>(g.Below(8)), ids[0], ids[1],
        g.Output(), g.Flags());
}

void Norm(GraphBuilder& g) {
  const Operand x = g.Rows();
  g.Add(weft_define_norm, static_cast<weft_norm>(g.Below(4)), g.Size(1), g.Real(1e-5F), x.id,
        g.Optional({x.channels()}), g.Optional({x.channels()}), g.Output(), g.Flags());
}

void Softmax(GraphBuilder& g) { g.Add(weft_define_softmax, g.Rows().id, g.Output(), g.Flags()); }

void Reduce(GraphBuilder& g) {
  const auto function = static_cast<weft_reduce_operator>(g.Below(4));
  std::vector<int64_t> axes(g.Rarely() ? g.Below(9) : 1 + g.Below(3));
  for (int64_t& axis : axes) axis = g.Index(&axis - axes.data());
  g.Add(weft_define_static_reduce, function, axes.size(), axes.data(), g.Rows().id,
        g.Output(function == weft_reduce_argmax ? kInt32 : weft_datatype_fp32),
        g.Flags(WEFT_FLAG_KEEP_DIMS));
}

void TopK(GraphBuilder& g) {
  g.Add(weft_define_top_k, g.Size(2), g.Rows().id, g.Output(), g.Output(kInt32), g.Flags());
}

// ---- RoPE

void Rope(GraphBuilder& g) {
  const Operand x = g.Input({g.tokens, 2, 16});
  const size_t tokens = x.dims.size() < 3 ? 1 : x.dims.end()[-3];
  g.Add(weft_define_rope, g.Size(0), x.id, g.Like({g.Size(tokens), x.channels()}), g.Output(),
        g.Flags(WEFT_FLAG_ROPE_INTERLEAVED));
}

std::vector<double> Frequencies(GraphBuilder& g, size_t channels) {
  return std::vector<double>(channels / 2 <= kMaxFrequencies ? channels / 2 : 0, g.Real(0.25));
}

void RopeTable(GraphBuilder& g) {
  const size_t channels = g.Size(16);
  g.Add(weft_define_rope_table, channels, Frequencies(g, channels).data(), g.Real(1),
        g.Input({g.tokens}, kInt32).id, g.Output(), g.Flags());
}

void ComputedRope(GraphBuilder& g) {
  weft_computed_rope_params params = {g.Size(2), g.Size(1), g.Size(8), g.Size(4)};
  const std::vector<double> frequencies = Frequencies(g, params.rotated_channels);
  params.frequencies = frequencies.data();
  params.magnitude = g.Real(1);
  g.Add(weft_define_computed_rope, &params,
        g.Like({g.tokens, (params.heads + 2 * params.kv_heads) * params.head_size}),
        g.Like({g.Sometimes() ? 1 : g.tokens}, kInt32), g.Output(),
        g.Flags(WEFT_FLAG_ROPE_INTERLEAVED));
}

// ---- State

void StateRead(GraphBuilder& g) {
  const Operand row = {.dims = {g.Size(32)}};
  g.Add(weft_define_state_read, row.channels(), g.UseState(row, RowBytes), g.Sequences(), g.Slots(),
        g.Output(), g.Flags());
}

void StateWrite(GraphBuilder& g) {
  const Operand x = g.Input({g.sequences, 32});
  g.Add(weft_define_state_write, g.UseState(x, RowBytes), x.id, g.Sequences(), g.Slots(),
        g.Flags());
}

void TokenShift(GraphBuilder& g) {
  const Operand x = g.Rows();
  g.Add(weft_define_token_shift, g.UseState(x, RowBytes), x.id, g.Sequences(), g.Slots(),
        g.Output(), g.Flags());
}

void CausalConvolution(GraphBuilder& g) {
  const Operand x = g.Rows();
  const Operand filter = g.Input({g.Size(4), x.channels()});
  const auto bytes = [](const Operand& taps) {
    return RowBytes(taps) * (static_cast<double>(taps.rows()) - 1);
  };
  g.Add(weft_define_causal_convolution, g.UseState(filter, bytes), x.id, filter.id,
        g.Optional({x.channels()}), g.Sequences(), g.Slots(), g.Output(), g.Flags());
}

void LinearScan(GraphBuilder& g) {
  const Operand x = g.Rows();
  g.Add(weft_define_linear_scan, g.UseState(x, RowBytes), x.id, g.Like(x.dims), g.Sequences(),
        g.Slots(), g.Output(), g.Flags());
}

size_t UseRows(GraphBuilder& g, const Operand& x, size_t rows) {
  return g.UseState(
      x, [rows](const Operand& row) { return static_cast<double>(rows) * RowBytes(row); });
}

void Wkv4(GraphBuilder& g) {
  const Operand k = g.Rows();
  g.Add(weft_define_wkv4, UseRows(g, k, 3), k.id, g.Like(k.dims), g.Like({k.channels()}),
        g.Like({k.channels()}), g.Sequences(), g.Slots(), g.Output(), g.Flags());
}

void Wkv6(GraphBuilder& g) {
  const Operand r = g.Rows();
  const size_t head_size = g.Size(16);
  g.Add(weft_define_wkv6, head_size, UseRows(g, r, head_size), r.id, g.Like(r.dims), g.Like(r.dims),
        g.Like(g.OneOf<Dims>({r.dims, {r.channels()}, {1, r.channels()}})), g.Like({r.channels()}),
        g.Sequences(), g.Slots(), g.Output(), g.Flags());
}

void Wkv7(GraphBuilder& g) {
  const Operand r = g.Rows();
  const size_t head_size = g.Size(16);
  g.Add(weft_define_wkv7, head_size, UseRows(g, r, head_size), r.id, g.Like(r.dims), g.Like(r.dims),
        g.Like(r.dims), g.Like(r.dims), g.Like(r.dims), g.Sequences(), g.Slots(), g.Output(),
        g.Flags());
}

void Attention(GraphBuilder& g) {
  weft_attention_params params = {g.Size(4),    g.Size(2), g.Size(8),
                                  g.Real(0.25), g.Real(0), g.Size(0)};
  params.cache_type = g.OneOf({weft_datatype_fp16, weft_datatype_fp32, weft_datatype_int8});
  params.cache_scale = g.Real(0);
  size_t bytes = 0;
  Succeeded(weft_get_attention_page_size(&params, &bytes));
  params.state_offset =
      g.UseState({}, [bytes](const Operand&) { return static_cast<double>(bytes); });
  const Dims cached = {g.tokens, params.kv_heads * params.head_size};
  g.Add(weft_define_attention, &params, g.Like({g.tokens, params.heads * params.head_size}),
        g.Like(cached), g.Like(cached), g.Optional({params.heads}), g.Sequences(), g.Pages(),
        g.Output(), g.Flags(WEFT_FLAG_ATTENTION_UNMASKED));
}

// ---- A custom node, which copies its input by way of its scratch

weft_status PlanCopy(void* /*context*/, const weft_tensor* inputs, weft_tensor* outputs,
                     weft_custom_plan* plan) {
  const Operand x = {.type = inputs->datatype,
                     .dims = {inputs->dims, inputs->dims + inputs->num_dims}};
  if (x.type != weft_datatype_fp32 || outputs->datatype != x.type || !x.Bytes()) {
    return weft_status_unsupported_parameter;
  }
  plan->scratch_bytes = x.channels() * sizeof(float);
  plan->tasks = *x.Bytes() == 0 ? 0 : *x.Bytes() / plan->scratch_bytes;
  return weft_status_success;
}

void CopyRow(void* /*context*/, const weft_tensor* inputs, const weft_tensor* outputs,
             const weft_custom_task* task) {
  const size_t channels = inputs->num_dims == 0 ? 1 : inputs->dims[inputs->num_dims - 1];
  auto* row = static_cast<float*>(task->scratch);
  std::copy_n(static_cast<float*>(inputs->data) + task->index * inputs->row_stride, channels, row);
  std::copy_n(row, channels, static_cast<float*>(outputs->data) + task->index * channels);
}

void Custom(GraphBuilder& g) {
  const weft_custom_params params = {.reshape = PlanCopy, .run = CopyRow};
  const std::array ids = {g.Rows().id, g.Output()};
  g.Add(weft_define_custom, &params, size_t{1}, &ids[0], size_t{1}, &ids[1], g.Flags());
}

}  // namespace

std::span<void (*const)(GraphBuilder&)> NodeKinds() {
  static constexpr std::array kAll = {FullyConnected,
                                      Experts,
                                      BatchMatrixMultiply,
                                      Gather,
                                      Embedding,
                                      Split,
                                      Reshape,
                                      Slice,
                                      Transpose,
                                      Concatenate,
                                      Pad,
                                      Convert,
                                      Quantize,
                                      Dequantize,
                                      NuqDecode,
                                      Unary,
                                      Clamp,
                                      Binary,
                                      Norm,
                                      Softmax,
                                      Reduce,
                                      TopK,
                                      Rope,
                                      RopeTable,
                                      ComputedRope,
                                      StateRead,
                                      StateWrite,
                                      TokenShift,
                                      CausalConvolution,
                                      LinearScan,
                                      Wkv4,
                                      Wkv6,
                                      Wkv7,
                                      Attention,
                                      Custom};
  return kAll;
}

}  // namespace weft::fuzz
