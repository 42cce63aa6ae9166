// The weft_define_X functions. All checks are the ops' own.
#include "src/operators/factories.h"
#include "src/operators/half_adapter.h"
#include "src/subgraph/subgraph.h"

using namespace weft;

namespace {

using Ids = std::span<const uint32_t>;

weft_datatype TypeOf(weft_subgraph_t subgraph, uint32_t id) {
  return Deref(subgraph, "the subgraph").GetValue(id).tensor.datatype;
}

Ids RequireIds(size_t count, const uint32_t* ids, size_t limit, const char* role) {
  Require(count <= limit, count, " ", role, " are over the limit of ", limit);
  Require(count == 0 || ids != nullptr, "the ids of the ", role, " are null");
  return {ids, count};
}

void AddNode(weft_subgraph_t subgraph, OpPtr op, Ids inputs, Ids outputs, uint32_t flags) {
  const auto is_half = [&](uint32_t id) {
    return id != WEFT_INVALID_VALUE_ID && TypeOf(subgraph, id) == weft_datatype_fp16;
  };
  if (std::ranges::any_of(inputs, is_half) || std::ranges::any_of(outputs, is_half)) {
    op = AdaptToHalves(std::move(op));
  }
  Deref(subgraph, "the subgraph").AddNode(std::move(op), inputs, outputs, flags);
}

// A node with one output, from make_op() or make_op(the output's type).
weft_status Define(weft_subgraph_t subgraph, std::initializer_list<uint32_t> inputs,
                   uint32_t output, uint32_t flags, const auto& make_op) {
  return Guard([&] {
    if constexpr (std::is_invocable_v<decltype(make_op)>) {
      AddNode(subgraph, make_op(), inputs, {&output, 1}, flags);
    } else {
      AddNode(subgraph, make_op(TypeOf(subgraph, output)), inputs, {&output, 1}, flags);
    }
  });
}

}  // namespace

weft_status weft_define_fully_connected(weft_subgraph_t subgraph, float output_min,
                                        float output_max, uint32_t input_id, weft_weights_t weights,
                                        uint32_t bias_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id, bias_id}, output_id, flags,
                [&] { return MakeFullyConnected(weights, output_min, output_max, flags); });
}

weft_status weft_define_experts(weft_subgraph_t subgraph, size_t num_experts,
                                const weft_weights_t* experts, uint32_t input_id,
                                uint32_t indices_id, uint32_t bias_id, uint32_t mixture_id,
                                uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id, indices_id, bias_id, mixture_id}, output_id, flags,
                [&] { return MakeExperts(num_experts, experts, flags); });
}

weft_status weft_define_batch_matrix_multiply(weft_subgraph_t subgraph, uint32_t a_id,
                                              uint32_t b_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {a_id, b_id}, output_id, flags,
                [&] { return MakeBatchMatrixMultiply(flags); });
}

weft_status weft_define_gather(weft_subgraph_t subgraph, uint32_t input_id, uint32_t indices_id,
                               uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id, indices_id}, output_id, flags,
                [&](weft_datatype type) { return MakeGather(type, flags); });
}

weft_status weft_define_embedding(weft_subgraph_t subgraph, weft_weights_t weights,
                                  uint32_t indices_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {indices_id}, output_id, flags,
                [&] { return MakeEmbedding(weights, flags); });
}

weft_status weft_define_split(weft_subgraph_t subgraph, size_t num_outputs, const size_t* channels,
                              uint32_t input_id, const uint32_t* output_ids, uint32_t flags) {
  return Guard([&] {
    OpPtr op = MakeSplit(TypeOf(subgraph, input_id), num_outputs, channels, flags);
    AddNode(subgraph, std::move(op), {&input_id, 1},
            RequireIds(num_outputs, output_ids, kMaxOutputs, "outputs"), flags);
  });
}

weft_status weft_define_static_reshape(weft_subgraph_t subgraph, size_t num_dims,
                                       const size_t* dims, uint32_t input_id, uint32_t output_id,
                                       uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&](weft_datatype type) {
    return MakeStaticReshape(type, Shape(num_dims, dims), flags);
  });
}

weft_status weft_define_static_slice(weft_subgraph_t subgraph, size_t num_dims,
                                     const int64_t* offsets, const size_t* sizes, uint32_t input_id,
                                     uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&](weft_datatype type) {
    return MakeSlice(type, num_dims, offsets, sizes, flags);
  });
}

weft_status weft_define_static_transpose(weft_subgraph_t subgraph, size_t num_dims,
                                         const size_t* permutation, uint32_t input_id,
                                         uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&](weft_datatype type) {
    return MakeTranspose(type, num_dims, permutation, flags);
  });
}

weft_status weft_define_concatenate(weft_subgraph_t subgraph, int32_t axis, size_t num_inputs,
                                    const uint32_t* input_ids, uint32_t output_id, uint32_t flags) {
  return Guard([&] {
    OpPtr op = MakeConcatenate(TypeOf(subgraph, output_id), axis, num_inputs, flags);
    AddNode(subgraph, std::move(op), RequireIds(num_inputs, input_ids, kMaxInputs, "inputs"),
            {&output_id, 1}, flags);
  });
}

weft_status weft_define_static_constant_pad(weft_subgraph_t subgraph, size_t num_dims,
                                            const size_t* pre_paddings, const size_t* post_paddings,
                                            float padding_value, uint32_t input_id,
                                            uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&](weft_datatype type) {
    return MakeConstantPad(type, num_dims, pre_paddings, post_paddings, padding_value, flags);
  });
}

weft_status weft_define_convert(weft_subgraph_t subgraph, uint32_t input_id, uint32_t output_id,
                                uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&](weft_datatype type) {
    return MakeConvert(TypeOf(subgraph, input_id), type, flags);
  });
}

weft_status weft_define_quantize(weft_subgraph_t subgraph, weft_datatype weight_type,
                                 uint32_t input_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags,
                [&] { return MakeQuantize(weight_type, flags); });
}

weft_status weft_define_dequantize(weft_subgraph_t subgraph, weft_datatype weight_type,
                                   size_t channels, uint32_t input_id, uint32_t output_id,
                                   uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags,
                [&] { return MakeDequantize(weight_type, channels, flags); });
}

weft_status weft_define_unary(weft_subgraph_t subgraph, weft_unary_operator function,
                              uint32_t input_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags,
                [&](weft_datatype type) { return MakeUnary(type, function, flags); });
}

weft_status weft_define_clamp(weft_subgraph_t subgraph, float output_min, float output_max,
                              uint32_t input_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags,
                [&](weft_datatype type) { return MakeClamp(type, output_min, output_max, flags); });
}

weft_status weft_define_binary(weft_subgraph_t subgraph, weft_binary_operator function,
                               uint32_t a_id, uint32_t b_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {a_id, b_id}, output_id, flags,
                [&](weft_datatype type) { return MakeBinary(type, function, flags); });
}

weft_status weft_define_norm(weft_subgraph_t subgraph, weft_norm norm, size_t groups, float epsilon,
                             uint32_t input_id, uint32_t scale_id, uint32_t bias_id,
                             uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id, scale_id, bias_id}, output_id, flags,
                [&] { return MakeNorm(norm, groups, epsilon, flags); });
}

weft_status weft_define_softmax(weft_subgraph_t subgraph, uint32_t input_id, uint32_t output_id,
                                uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&] { return MakeSoftmax(flags); });
}

weft_status weft_define_static_reduce(weft_subgraph_t subgraph, weft_reduce_operator function,
                                      size_t num_axes, const int64_t* axes, uint32_t input_id,
                                      uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags,
                [&] { return MakeReduce(function, num_axes, axes, flags); });
}

weft_status weft_define_top_k(weft_subgraph_t subgraph, size_t k, uint32_t input_id,
                              uint32_t values_id, uint32_t indices_id, uint32_t flags) {
  const uint32_t outputs[] = {values_id, indices_id};
  return Guard([&] { AddNode(subgraph, MakeTopK(k, flags), {&input_id, 1}, outputs, flags); });
}

weft_status weft_define_rope(weft_subgraph_t subgraph, size_t /*max_tokens*/, uint32_t input_id,
                             uint32_t table_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id, table_id}, output_id, flags, [&](weft_datatype type) {
    const bool alike = TypeOf(subgraph, input_id) == type && TypeOf(subgraph, table_id) == type;
    return MakeRope(alike ? type : weft_datatype_fp32, flags);
  });
}

weft_status weft_define_rope_table(weft_subgraph_t subgraph, size_t channels,
                                   const double* frequencies, double magnitude,
                                   uint32_t positions_id, uint32_t table_id, uint32_t flags) {
  return Define(subgraph, {positions_id}, table_id, flags,
                [&] { return MakeRopeTable(channels, frequencies, magnitude, flags); });
}

weft_status weft_define_computed_rope(weft_subgraph_t subgraph,
                                      const weft_computed_rope_params* params, uint32_t input_id,
                                      uint32_t positions_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id, positions_id}, output_id, flags,
                [&] { return MakeComputedRope(params, flags); });
}

weft_status weft_define_state_read(weft_subgraph_t subgraph, size_t channels, size_t state_offset,
                                   uint32_t sequences_id, uint32_t state_id, uint32_t output_id,
                                   uint32_t flags) {
  return Define(subgraph, {sequences_id, state_id}, output_id, flags,
                [&] { return MakeStateRead(channels, state_offset, flags); });
}

weft_status weft_define_state_write(weft_subgraph_t subgraph, size_t state_offset,
                                    uint32_t input_id, uint32_t sequences_id, uint32_t state_id,
                                    uint32_t flags) {
  const uint32_t inputs[] = {sequences_id, state_id, input_id};
  return Guard([&] { AddNode(subgraph, MakeStateWrite(state_offset, flags), inputs, {}, flags); });
}

weft_status weft_define_token_shift(weft_subgraph_t subgraph, size_t state_offset,
                                    uint32_t input_id, uint32_t sequences_id, uint32_t state_id,
                                    uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {sequences_id, state_id, input_id}, output_id, flags,
                [&] { return MakeTokenShift(state_offset, flags); });
}

weft_status weft_define_causal_convolution(weft_subgraph_t subgraph, size_t state_offset,
                                           uint32_t input_id, uint32_t filter_id, uint32_t bias_id,
                                           uint32_t sequences_id, uint32_t state_id,
                                           uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {sequences_id, state_id, input_id, filter_id, bias_id}, output_id, flags,
                [&] { return MakeCausalConvolution(state_offset, flags); });
}

weft_status weft_define_linear_scan(weft_subgraph_t subgraph, size_t state_offset,
                                    uint32_t input_id, uint32_t gate_id, uint32_t sequences_id,
                                    uint32_t state_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {sequences_id, state_id, input_id, gate_id}, output_id, flags,
                [&] { return MakeLinearScan(state_offset, flags); });
}

weft_status weft_define_wkv4(weft_subgraph_t subgraph, size_t state_offset, uint32_t key_id,
                             uint32_t value_id, uint32_t decay_id, uint32_t bonus_id,
                             uint32_t sequences_id, uint32_t state_id, uint32_t output_id,
                             uint32_t flags) {
  return Define(subgraph, {sequences_id, state_id, key_id, value_id, decay_id, bonus_id}, output_id,
                flags, [&] { return MakeWkv4(state_offset, flags); });
}

weft_status weft_define_wkv6(weft_subgraph_t subgraph, size_t head_size, size_t state_offset,
                             uint32_t receptance_id, uint32_t key_id, uint32_t value_id,
                             uint32_t decay_id, uint32_t bonus_id, uint32_t sequences_id,
                             uint32_t state_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph,
                {sequences_id, state_id, key_id, value_id, decay_id, bonus_id, receptance_id},
                output_id, flags, [&] { return MakeWkv6(head_size, state_offset, flags); });
}

weft_status weft_define_wkv7(weft_subgraph_t subgraph, size_t head_size, size_t state_offset,
                             uint32_t receptance_id, uint32_t key_id, uint32_t value_id,
                             uint32_t decay_id, uint32_t probe_id, uint32_t removal_id,
                             uint32_t sequences_id, uint32_t state_id, uint32_t output_id,
                             uint32_t flags) {
  return Define(
      subgraph,
      {sequences_id, state_id, key_id, value_id, decay_id, removal_id, receptance_id, probe_id},
      output_id, flags, [&] { return MakeWkv7(head_size, state_offset, flags); });
}

weft_status weft_define_attention(weft_subgraph_t subgraph, const weft_attention_params* params,
                                  uint32_t query_id, uint32_t key_id, uint32_t value_id,
                                  uint32_t sinks_id, uint32_t sequences_id, uint32_t pages_id,
                                  uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {sequences_id, pages_id, query_id, key_id, value_id, sinks_id}, output_id,
                flags, [&] { return MakeAttention(params, flags); });
}

weft_status weft_define_custom(weft_subgraph_t subgraph, const weft_custom_params* params,
                               size_t num_inputs, const uint32_t* input_ids, size_t num_outputs,
                               const uint32_t* output_ids, uint32_t flags) {
  return Guard([&] {
    AddNode(subgraph, MakeCustom(params, flags),
            RequireIds(num_inputs, input_ids, kMaxInputs, "inputs"),
            RequireIds(num_outputs, output_ids, kMaxOutputs, "outputs"), flags);
  });
}

weft_status weft_define_nuq_decode(weft_subgraph_t subgraph, size_t channels, float scale,
                                   uint32_t input_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags,
                [&](weft_datatype type) { return MakeNuqDecode(type, channels, scale, flags); });
}
