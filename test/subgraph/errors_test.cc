// A rejected call has the right status, names its cause, and changes nothing.
#include <gtest/gtest.h>

#include "test/equivalence/runners.h"

namespace weft {
namespace {

constexpr weft_status kInvalidState = weft_status_invalid_state;
constexpr uint32_t kInput = WEFT_VALUE_FLAG_EXTERNAL_INPUT;

using SubgraphErrorsTest = TierTest;

TEST_F(SubgraphErrorsTest, Creating) {
  const GraphBuilder graph;
  SubgraphOwner subgraph;
  RuntimeOwner runtime;
  EXPECT_TRUE(Rejects(weft_create_subgraph((1 << 20) + 1, 0, subgraph.out()), "over the limit"));
  EXPECT_TRUE(Rejects(weft_create_subgraph(1, 1, subgraph.out()), "flags"));
  EXPECT_TRUE(Rejects(weft_create_subgraph(1, 0, nullptr), "subgraph_out is null"));
  EXPECT_TRUE(Rejects(weft_create_runtime(nullptr, nullptr, 0, runtime.out()), "subgraph is null"));
  EXPECT_TRUE(Rejects(weft_create_runtime(graph.subgraph(), nullptr, 1, runtime.out()), "flags"));
  EXPECT_TRUE(Rejects(weft_invoke_runtime(nullptr), "runtime is null"));
  EXPECT_TRUE(subgraph == nullptr && runtime == nullptr);
}

TEST_F(SubgraphErrorsTest, DefiningValues) {
  SubgraphOwner subgraph;
  Check(weft_create_subgraph(2, 0, subgraph.out()));
  const float data = 1;
  uint32_t id = 77;
  const auto define = [&](weft_datatype type, const Dims& dims, const void* values,
                          uint32_t external_id, uint32_t flags) {
    return weft_define_tensor_value(subgraph, type, dims.size(), dims.data(), values, external_id,
                                    flags, &id);
  };
  EXPECT_TRUE(Rejects(define(weft_datatype_q4_0, {32}, nullptr, 0, kInput), "type q4_0"));
  EXPECT_TRUE(Rejects(define(kF32, Dims(7, 1), nullptr, 0, kInput), "7 dimensions",
                      weft_status_unsupported_parameter));
  EXPECT_TRUE(Rejects(define(kF32, Dims(4, 1 << 16), nullptr, 0, kInput), "too large"));
  EXPECT_TRUE(Rejects(define(kF32, {}, nullptr, 2, kInput), "outside the 2 reserved"));
  EXPECT_TRUE(Rejects(define(kF32, {}, nullptr, kNoValue, kInput), "needs an external id"));
  EXPECT_TRUE(Rejects(define(kF32, {}, &data, 0, kInput), "static data"));
  EXPECT_TRUE(
      Rejects(define(kF32, {}, nullptr, 0, kInput | WEFT_VALUE_FLAG_EXTERNAL_OUTPUT), "both"));
  EXPECT_TRUE(Rejects(define(kF32, {}, nullptr, 0, 4), "flags"));
  EXPECT_EQ(id, 77);
  Check(define(kF32, {}, nullptr, 0, kInput));
  EXPECT_TRUE(Rejects(define(kF32, {}, nullptr, 0, kInput), "already defined"));
  Check(define(kF32, {}, &data, kNoValue, 0));
  EXPECT_EQ(id, 2);
}

TEST_F(SubgraphErrorsTest, DefiningNodes) {
  GraphBuilder graph;
  const Array x = Array::Of({2, 2}, {1, 2, 3, 4});
  const uint32_t input = graph.Input(x);
  const uint32_t output = graph.Output();
  const auto define = [&](const Layer& layer, const Ids& in, const Ids& out) {
    return layer.define({graph.subgraph(), in, out});
  };
  const Layer negate = UnaryLayer(weft_unary_negate);
  const uint32_t three = graph.Static(Array(kF32, {3}));
  EXPECT_TRUE(Rejects(define(negate, {50}, {output}), "value 50 is not defined"));
  EXPECT_TRUE(Rejects(define(negate, {input}, {9999}), "value 9999 is not defined"));
  EXPECT_TRUE(Rejects(define(negate, {output}, {output}), "no earlier node produces value 1"));
  EXPECT_TRUE(Rejects(define(negate, {input}, {input}), "cannot be an output"));
  EXPECT_TRUE(Rejects(define(negate, {input}, {three}), "cannot be an output"));
  EXPECT_TRUE(Rejects(define(negate, {input}, {graph.Internal(kBF16)}), "not bf16",
                      weft_status_unsupported_parameter));
  EXPECT_TRUE(
      Rejects(define(SplitLayer(kF32, {1, 1}), {input}, {output, output}), "cannot be an output"));
  EXPECT_TRUE(Rejects(define(SplitLayer(kF32, {3}), {input}, {output}), "add up to 3"));
  EXPECT_TRUE(Rejects(define(ReshapeLayer(kF32, {3}), {input}, {output}), "does not fit"));
  EXPECT_TRUE(Rejects(define(ReshapeLayer(kF32, {0}), {input}, {output}), "only one dimension"));
  EXPECT_TRUE(
      Rejects(define(BinaryLayer(weft_binary_add), {input, three}, {output}), "do not broadcast"));
  EXPECT_TRUE(
      Rejects(define(NormLayer(weft_norm_rms, 1, true, false), {input, three, kNoValue}, {output}),
              "the scale has the shape [3]"));

  RuntimeOwner runtime;
  EXPECT_TRUE(Rejects(weft_create_runtime(graph.subgraph(), nullptr, 0, runtime.out()),
                      "no node produces the external output 1"));
  Check(define(negate, {input}, {output}));
  EXPECT_TRUE(Rejects(define(negate, {input}, {output}), "already produced"));
  EXPECT_EQ(GraphRunner(graph).Invoke({x})[0].Floats(), (std::vector<float>{-1, -2, -3, -4}));
}

TEST_F(SubgraphErrorsTest, EveryNodeChecksTheTypeOfEachInput) {
  Random random;
  for (const Case& each : Cases()) {
    if (each.node == "convert" || each.node == "custom") continue;  // These take any float type.
    const Layer layer = each.make(random);
    const Arrays inputs = layer.draw(random, 2);
    // Attention's last two inputs are for the reference.
    for (size_t i = 0; i < inputs.size() - (each.node == "attention" ? 2 : 0); ++i) {
      GraphBuilder graph;
      Definition definition = {graph.subgraph()};
      for (const Array& input : inputs) definition.in.push_back(graph.Input(input));
      while (definition.out.size() < layer.num_outputs)
        definition.out.push_back(graph.Output(layer.TypeOf(definition.out.size())));
      definition.in[i] = graph.Input(Array(weft_datatype_bf16, inputs[i].dims()));
      EXPECT_NE(layer.define(definition), weft_status_success) << each.name() << ", input " << i;
      EXPECT_NE(std::string_view(weft_last_error()).find("bf16"), std::string_view::npos)
          << weft_last_error();
    }
  }
}

TEST_F(SubgraphErrorsTest, SettingUp) {
  const Array x = Array::Of({2}, {1, 2});
  const Array stray(kF32, {2});
  GraphRunner runner(GraphBuilder(UnaryLayer(weft_unary_negate), {x}));
  const auto setup = [&](const std::vector<weft_external_value>& bindings) {
    return weft_setup_runtime(runner.runtime(), bindings.size(), bindings.data());
  };
  EXPECT_TRUE(Rejects(weft_invoke_runtime(runner.runtime()), "needs a setup", kInvalidState));
  const Array output = runner.Setup({x})[0];
  EXPECT_TRUE(Rejects(setup({{1, stray.data()}}), "value 0 is not bound", kInvalidState));
  EXPECT_TRUE(Rejects(setup({{1, stray.data()}, {0, nullptr}}), "is null"));
  EXPECT_TRUE(Rejects(setup({{1, stray.data()}, {1, stray.data()}}), "bound twice"));
  EXPECT_TRUE(
      Rejects(setup({{1, stray.data()}, {0, x.data()}, {7, x.data()}}), "value 7 is not external"));
  EXPECT_TRUE(Rejects(weft_setup_runtime(runner.runtime(), 2, nullptr), "null"));
  EXPECT_TRUE(
      Rejects(weft_reshape_external_value(runner.runtime(), 1, 0, nullptr), "is an output"));
  EXPECT_TRUE(
      Rejects(weft_reshape_external_value(runner.runtime(), kNoValue, 0, nullptr), "not external"));
  EXPECT_TRUE(Rejects(weft_reshape_external_value(runner.runtime(), 0, 1, nullptr), "null"));

  x.Elements()[1] = 5;  // Buffers are read at the invoke.
  Check(weft_invoke_runtime(runner.runtime()));
  EXPECT_EQ(output.Floats(), (std::vector<float>{-1, -5}));
}

TEST_F(SubgraphErrorsTest, Reshaping) {
  const Arrays inputs = {Array::Of({2}, {1, 2}), Array::Of({2}, {10, 20})};
  GraphRunner runner(GraphBuilder(BinaryLayer(weft_binary_add), inputs));
  weft_runtime_t runtime = runner.runtime();
  const Arrays outputs = runner.Invoke(inputs);
  size_t rank = 0;
  size_t dims[WEFT_MAX_TENSOR_DIMS] = {3};
  const auto expect_unusable = [&] {
    EXPECT_TRUE(Rejects(weft_invoke_runtime(runtime), "needs a setup", kInvalidState));
    EXPECT_TRUE(
        Rejects(weft_setup_runtime(runtime, 0, nullptr), "weft_reshape_runtime", kInvalidState));
    EXPECT_TRUE(Rejects(weft_get_external_value_shape(runtime, 2, &rank, dims),
                        "weft_reshape_runtime", kInvalidState));
  };
  Check(weft_reshape_external_value(runtime, 0, 1, dims));
  expect_unusable();
  EXPECT_TRUE(Rejects(weft_reshape_runtime(runtime), "[3] and [2] do not broadcast"));
  expect_unusable();

  runner.Reshape(inputs);
  EXPECT_TRUE(Rejects(weft_invoke_runtime(runtime), "needs a setup", kInvalidState));
  EXPECT_TRUE(Identical(runner.Invoke(inputs), outputs));
}

TEST_F(SubgraphErrorsTest, ABadIndexOfALaterNodeLeavesAllStateUntouched) {
  Random random;
  const Layer shift = TokenShiftLayer(0);
  Arrays inputs = shift.draw(random, 3);
  inputs.push_back(Array::List<int32_t>(weft_datatype_int32, {0, 3, 1}));
  GraphBuilder graph;
  const Ids ids = {graph.Input(inputs[0]), graph.Input(inputs[1]), graph.Input(inputs[2])};
  graph.AddOutput(GatherLayer(kF32), {graph.AddOutput(shift, ids)[0], graph.Input(inputs[3])});
  GraphRunner runner(graph);
  const Arrays outputs = runner.Setup(inputs);
  const Arrays inputs_before = Clone(inputs);
  const Arrays outputs_before = Clone(outputs);
  EXPECT_TRUE(Rejects(weft_invoke_runtime(runner.runtime()), "the index 3"));
  EXPECT_TRUE(Identical(inputs, inputs_before));
  EXPECT_TRUE(Identical(outputs, outputs_before));
}

}  // namespace
}  // namespace weft
