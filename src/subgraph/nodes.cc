// The weft_define_X functions. All checks are the ops' own.
#include "src/operators/factories.h"
#include "src/subgraph/subgraph.h"

using namespace weft;

namespace {

weft_status Define(weft_subgraph_t subgraph, std::initializer_list<uint32_t> inputs,
                   uint32_t output, uint32_t flags, const auto& make_op) {
  return Guard([&] {
    Deref(subgraph, "the subgraph").AddNode(make_op(), inputs, {&output, 1}, flags);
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

weft_status weft_define_gather(weft_subgraph_t subgraph, uint32_t input_id, uint32_t indices_id,
                               uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id, indices_id}, output_id, flags,
                [&] { return MakeGather(flags); });
}

weft_status weft_define_embedding(weft_subgraph_t subgraph, weft_weights_t weights,
                                  uint32_t indices_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {indices_id}, output_id, flags,
                [&] { return MakeEmbedding(weights, flags); });
}

weft_status weft_define_split(weft_subgraph_t subgraph, size_t num_outputs, const size_t* channels,
                              uint32_t input_id, const uint32_t* output_ids, uint32_t flags) {
  return Guard([&] {
    const Tensor& input = Deref(subgraph, "the subgraph").GetValue(input_id).tensor;
    OpPtr op = MakeSplit(input.datatype, num_outputs, channels, flags);
    subgraph->AddNode(std::move(op), {&input_id, 1},
                      {&Deref(output_ids, "output_ids"), num_outputs}, flags);
  });
}

weft_status weft_define_static_reshape(weft_subgraph_t subgraph, size_t num_dims,
                                       const size_t* dims, uint32_t input_id, uint32_t output_id,
                                       uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags,
                [&] { return MakeStaticReshape(Shape(num_dims, dims), flags); });
}

weft_status weft_define_unary(weft_subgraph_t subgraph, weft_unary_operator function,
                              uint32_t input_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&] { return MakeUnary(function, flags); });
}

weft_status weft_define_binary(weft_subgraph_t subgraph, weft_binary_operator function,
                               uint32_t a_id, uint32_t b_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {a_id, b_id}, output_id, flags,
                [&] { return MakeBinary(function, flags); });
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

weft_status weft_define_row_sum(weft_subgraph_t subgraph, uint32_t input_id, uint32_t output_id,
                                uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&] { return MakeRowSum(flags); });
}

weft_status weft_define_rope(weft_subgraph_t subgraph, size_t /*max_tokens*/, uint32_t input_id,
                             uint32_t table_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id, table_id}, output_id, flags,
                [&] { return MakeRope(subgraph->GetValue(input_id).tensor.datatype, flags); });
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

weft_status weft_define_token_shift(weft_subgraph_t subgraph, size_t state_offset,
                                    uint32_t input_id, uint32_t sequences_id, uint32_t state_id,
                                    uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {sequences_id, state_id, input_id}, output_id, flags,
                [&] { return MakeTokenShift(state_offset, flags); });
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

weft_status weft_define_nuq_decode(weft_subgraph_t subgraph, size_t channels, float scale,
                                   uint32_t input_id, uint32_t output_id, uint32_t flags) {
  return Define(subgraph, {input_id}, output_id, flags, [&] {
    return MakeNuqDecode(subgraph->GetValue(output_id).tensor.datatype, channels, scale, flags);
  });
}
