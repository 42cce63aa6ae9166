// What random layers do not show: views, computed indices, NaN, long rows and custom nodes.
#include <gtest/gtest.h>

#include <atomic>
#include <cmath>

#include "src/quantization/format.h"
#include "test/equivalence/runners.h"
#include "test/support/compare.h"

namespace weft {
namespace {

constexpr weft_datatype kInt32 = weft_datatype_int32;

Arrays Invoke(const Layer& layer, const Arrays& inputs) {
  return GraphRunner(GraphBuilder(layer, inputs), Pool(2)).Invoke(inputs);
}

void ExpectReference(const Layer& layer, const Arrays& inputs, double tolerance = 0) {
  const Arrays outputs = Invoke(layer, inputs);
  const Expected expected = layer.reference(inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_TRUE(AllNear(outputs[i].Floats(), expected.outputs[i].values, 0, tolerance));
  }
}

struct NodesTest : TierTest {
  // Runs layers in turn, and returns the bytes that their results take.
  size_t BytesTakenBy(const std::vector<Layer>& layers) {
    const Arrays inputs = {RandomArray(random, {4, 8, 32})};
    GraphBuilder graph;
    uint32_t value = graph.Input(inputs[0]);
    Array expected = inputs[0];
    for (const Layer& layer : layers) {
      value = graph.AddInternal(layer, {value})[0];
      expected = Invoke(layer, {expected})[0];
    }
    graph.AddOutput(ConvertLayer(kF32, kF32), {value});
    GraphRunner runner(graph);
    EXPECT_TRUE(Identical(runner.Invoke(inputs)[0], expected));
    weft_runtime_info info;
    Check(weft_get_runtime_info(runner.runtime(), &info));
    return info.arena_bytes;
  }

  Random random;
};

TEST_F(NodesTest, ViewsTakeNoMemory) {
  const Layer first_axis = SliceLayer(kF32, {1, 0, 0}, {2, 0, 0});
  const Layer last_axis = SliceLayer(kF32, {0, 0, -20}, {0, 0, 16});
  const Layer flatten = ReshapeLayer(kF32, {16});
  EXPECT_EQ(BytesTakenBy({first_axis, flatten}), 0);
  EXPECT_EQ(BytesTakenBy({last_axis, first_axis, SliceLayer(kF32, {1, 2, 3}, {1, 5, 4})}), 0);
  EXPECT_EQ(BytesTakenBy({SliceLayer(kF32, {1, 2, 3}, {1, 1, 16}), flatten}), 0);
  EXPECT_EQ(BytesTakenBy({last_axis, TransposeLayer(kF32, {0, 1, 2}), ConvertLayer(kF32, kF32),
                          ConcatenateLayer(kF32, 3, 1, 1), PadLayer(kF32, Dims(3), Dims(3), 0)}),
            0);
  EXPECT_GT(BytesTakenBy({last_axis, first_axis, flatten}), 0);
  EXPECT_GT(BytesTakenBy({SliceLayer(kF32, {0, 1, 0}, {0, 2, 0})}), 0);
}

// Argmax over 6 channels indexes tables of 4 rows.
TEST_F(NodesTest, AComputedIndexOutOfRangeGivesZeros) {
  const EncodedMatrix table = random.Weights(kF32, 4, 3);
  const Arrays inputs = {Array::Of({2, 1, 6}, {0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0})};
  GraphBuilder graph;
  const uint32_t indices =
      graph.AddInternal(ReduceLayer(weft_reduce_argmax, 3, {-1}, 0), {graph.Input(inputs[0])})[0];
  graph.AddOutput(GatherLayer(kF32), {graph.Static(Array::Of({4, 3}, table.values)), indices});
  graph.AddOutput(EmbeddingLayer(kF32, table, 3), {indices});
  std::vector<EncodedMatrix> experts;
  for (auto row = table.values.begin(); row < table.values.end(); row += 3) {
    experts.push_back(EncodeMatrix(kF32, {row, row + 3}));
  }
  graph.AddOutput(ExpertsLayer(kF32, experts, 1, {.shared_input = true}),
                  {graph.Static(Array::Of({2, 1}, {1, 1})), indices, kNoValue, kNoValue});
  const Array expected =
      Array::Of({2, 1, 3}, {0, 0, 0, table.values[6], table.values[7], table.values[8]});
  EXPECT_TRUE(Identical(GraphRunner(graph).Invoke(inputs), Arrays(3, expected)));
}

TEST_F(NodesTest, NanIsTheLargestValueAndBothZerosAreEqual) {
  const float specials[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0F, -0.0F, -1, 1};
  for (size_t first = 0; first < std::size(specials); ++first) {
    std::vector<float> values(37 * 37, -INFINITY);
    for (float& value : values) {
      if (random.Bits() % 16 == 0) value = specials[random.Integer(first, std::size(specials) - 1)];
    }
    const Arrays inputs = {Array::Of({37, 37}, values)};
    for (const size_t k : {1, 3, 37}) ExpectReference(TopKLayer(k), inputs);
    for (const Offsets& axes : {Offsets{0}, {1}, {0, 1}}) {
      ExpectReference(ReduceLayer(weft_reduce_max, 2, axes, 0), inputs);
      ExpectReference(ReduceLayer(weft_reduce_argmax, 2, axes, 0), inputs);
    }
  }
}

TEST_F(NodesTest, LongAxesReduceAccurately) {
  for (const Dims& dims : {Dims{3, 100003}, {20011, 3}}) {
    const Arrays inputs = {RandomArray(random, dims, 1, 2)};
    for (const auto function : {weft_reduce_mean, weft_reduce_argmax}) {
      for (const Offsets& axes : {Offsets{0}, {1}, {0, 1}}) {
        ExpectReference(ReduceLayer(function, 2, axes, 0), inputs,
                        function == weft_reduce_mean ? 2e-6 : 0);
      }
    }
    ExpectReference(TopKLayer(3), inputs);
    ExpectReference(TransposeLayer(kF32, {1, 0}), inputs);
  }
}

TEST_F(NodesTest, RopeRotatesWideHeads) {
  const Arrays inputs = {RandomArray(random, {1, 2, 3, 602}), RandomArray(random, {2, 602})};
  const Layer layer = RopeLayer(kF32, WEFT_FLAG_ROPE_INTERLEAVED);
  EXPECT_TRUE(
      AllNear(Invoke(layer, inputs)[0].Floats(), layer.reference(inputs).outputs[0].values, 3e-7));
}

TEST_F(NodesTest, ABlockThatCannotBeQuantizedSpoilsItselfAlone) {
  for (const Format& format : Formats()) {
    if (!format.quantized()) continue;
    const size_t size = format.block_values;
    const Array input = RandomArray(random, {1, 3 * size});
    const auto round_trip = [&] {
      const Arrays bytes = Invoke(QuantizeLayer(format.datatype, 3 * size), {input});
      return Invoke(DequantizeLayer(format.datatype, 3 * size), bytes)[0].Floats();
    };
    const std::vector<float> clean = round_trip();
    input.Elements()[size + 5] = NAN;
    const std::vector<float> spoiled = round_trip();
    for (size_t i = 0; i < clean.size(); ++i) {
      ASSERT_TRUE(i / size == 1 ? !std::isfinite(spoiled[i]) : spoiled[i] == clean[i])
          << format.name << ", value " << i;
    }
  }
}

TEST_F(NodesTest, StateIsReadAndWrittenInTheOrderOfTheNodes) {
  const Array slot = Array::Of({2}, {1, 2});
  const Arrays inputs = {SequenceArray({{0, 0, 1}}), Array::Table({1}, {slot})};
  GraphBuilder graph;
  const Ids state = {graph.Input(inputs[0]), graph.Input(inputs[1])};
  const uint32_t old = graph.AddInternal(StateReadLayer(2, 0), state)[0];
  const uint32_t negated = graph.AddInternal(UnaryLayer(weft_unary_negate), {old})[0];
  const uint32_t doubled = graph.AddInternal(BinaryLayer(weft_binary_add), {old, old})[0];
  graph.AddInternal(StateWriteLayer(0), {state[0], state[1], doubled});
  const uint32_t fresh = graph.AddInternal(StateReadLayer(2, 0), state)[0];
  graph.AddOutput(BinaryLayer(weft_binary_multiply), {negated, fresh});
  GraphRunner runner(graph);
  EXPECT_EQ(runner.Invoke(inputs)[0].Floats(), (std::vector<float>{-2, -8}));
  EXPECT_EQ(runner.Invoke(inputs)[0].Floats(), (std::vector<float>{-8, -32}));
  EXPECT_EQ(slot.Floats(), (std::vector<float>{4, 8}));
}

// Each task negates a row through an operator of its own, on the pool that runs the node.
struct CustomNodeTest : NodesTest {
  static constexpr size_t kChannels = 100000;

  static CustomNodeTest& Self(void* context) { return *static_cast<CustomNodeTest*>(context); }

  static weft_status Reshape(void* context, const weft_tensor* inputs, weft_tensor* /*outputs*/,
                             weft_custom_plan* plan) {
    EXPECT_EQ(inputs[0].data, nullptr);
    EXPECT_EQ(inputs[1].datatype, weft_datatype_invalid);
    plan->tasks = inputs[0].dims[0];
    plan->scratch_bytes = 100;
    return Self(context).reshape_status;
  }

  static void RunRow(void* context, const weft_tensor* inputs, const weft_tensor* outputs,
                     const weft_custom_task* task) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(task->scratch) % 64, 0);
    OperatorOwner op;
    pthreadpool_t pool = Self(context).pool;
    Check(weft_create_unary(kF32, weft_unary_negate, 0, op.out()));
    Check(weft_reshape_unary(op, 1, kChannels, kChannels, kChannels, pool));
    Check(weft_setup_unary(op, static_cast<float*>(inputs[0].data) + task->index * kChannels,
                           static_cast<float*>(outputs[0].data) + task->index * kChannels));
    Check(weft_run_operator(op, pool));
    ++Self(context).runs;
  }

  static weft_status CheckFirst(void* /*context*/, const weft_tensor* inputs) {
    return std::isnan(*static_cast<float*>(inputs[0].data)) ? weft_status_not_finite
                                                            : weft_status_success;
  }

  weft_status Define(GraphBuilder& graph, weft_datatype output_type = kF32) {
    std::string name = "negate_rows";
    const weft_custom_params params = {name.c_str(), this, Reshape, RunRow, CheckFirst};
    const uint32_t ids[] = {graph.Input(inputs[0]), kNoValue, graph.Output(output_type)};
    return weft_define_custom(graph.subgraph(), &params, 2, ids, 1, ids + 2, 0);
  }

  const Arrays inputs = {RandomArray(random, {5, kChannels})};
  pthreadpool_t pool = Pool(3);
  weft_status reshape_status = weft_status_success;
  std::atomic<size_t> runs = 0;
};

TEST_F(CustomNodeTest, RunsAnOperatorOnItsOwnPool) {
  GraphBuilder graph;
  Check(Define(graph));
  EXPECT_TRUE(Identical(GraphRunner(graph, pool).Invoke(inputs),
                        Invoke(UnaryLayer(weft_unary_negate), inputs)));
  EXPECT_EQ(runs, 5);
}

TEST_F(CustomNodeTest, ItsCallbacksStatusesFailTheCall) {
  GraphBuilder graph;
  Check(Define(graph));
  GraphRunner runner(graph, pool);
  inputs[0].Elements()[0] = NAN;
  const Arrays outputs = runner.Setup(inputs);
  EXPECT_TRUE(Rejects(weft_invoke_runtime(runner.runtime()), "negate_rows: the check callback",
                      weft_status_not_finite));
  EXPECT_EQ(runs, 0);

  EXPECT_TRUE(Rejects(Define(graph, weft_datatype_sequence), "not sequence",
                      weft_status_unsupported_parameter));
  reshape_status = weft_status_invalid_state;
  EXPECT_TRUE(Rejects(weft_reshape_runtime(runner.runtime()), "reshape callback", reshape_status));
  EXPECT_TRUE(Rejects(Define(graph), "reshape callback", reshape_status));
}

TEST_F(CustomNodeTest, ItsArgumentsAreChecked) {
  const GraphBuilder graph;
  const Ids ids(WEFT_MAX_NODE_INPUTS + 1, kNoValue);
  const auto define = [&](const weft_custom_params& params, size_t num_inputs, size_t num_outputs) {
    return weft_define_custom(graph.subgraph(), &params, num_inputs, ids.data(), num_outputs,
                              ids.data(), 0);
  };
  EXPECT_TRUE(Rejects(define({.reshape = Reshape}, 1, 0), "run callback"));
  EXPECT_TRUE(Rejects(define({.reshape = Reshape, .run = RunRow}, 17, 0), "17 inputs"));
  EXPECT_TRUE(Rejects(define({.reshape = Reshape, .run = RunRow}, 1, 9), "9 outputs"));
}

TEST_F(NodesTest, ShapesThatDoNotFitAreNamed) {
  const auto expect = [](const Layer& layer, const std::vector<Dims>& shapes, const char* cause) {
    GraphBuilder graph;
    Definition definition = {graph.subgraph()};
    for (const Dims& dims : shapes) definition.in.push_back(graph.Input(Array(kF32, dims)));
    definition.out = {graph.Output(layer.TypeOf(0)), graph.Output(layer.TypeOf(1))};
    EXPECT_TRUE(Rejects(layer.define(definition), cause));
  };
  expect(SliceLayer(kF32, {0, 2}, {0, 2}), {{2, 3}}, "leave axis 1 of the shape [2, 3]");
  expect(SliceLayer(kF32, {-3}, {0}), {{2}}, "offset -3");
  expect(SliceLayer(kF32, {INT64_MIN}, {0}), {{2}}, "leave axis 0");
  expect(SliceLayer(kF32, {1}, {SIZE_MAX}), {{2}}, "leave axis 0");
  expect(SliceLayer(kF32, {0}, {0}), {{2, 3}}, "not one of rank 1");
  expect(TransposeLayer(kF32, {0, 0}), {{2, 3}}, "name axis 0 once");
  expect(TransposeLayer(kF32, {0, 2}), {{2, 3}}, "name axis 1 once");
  expect(ConcatenateLayer(kF32, 2, 1, 2), {{2, 3}, {1, 3}}, "[2, 3] and [1, 3] differ");
  expect(ConcatenateLayer(kF32, 2, -3, 1), {{2, 3}}, "has no axis -3");
  expect(ConcatenateLayer(kF32, 2, 0, 17), {}, "inputs, not 17");
  expect(PadLayer(kF32, {SIZE_MAX}, {2}, 0), {{2}}, "too large");
  expect(PadLayer(kF16, {1}, {1}, 1e5), {{2}}, "too large for f16");
  expect(PadLayer(kInt32, {1}, {1}, 0.5), {{2}}, "cannot hold the padding value 0.5");
  expect(PadLayer(weft_datatype_uint8, {1}, {1}, 256), {{2}}, "cannot hold");
  expect(ReduceLayer(weft_reduce_sum, 2, {1, -1}, 0), {{2, 3}}, "reduced twice");
  expect(ReduceLayer(weft_reduce_sum, 2, {2}, 0), {{2, 3}}, "has no axis 2");
  expect(ReduceLayer(weft_reduce_sum, 2, {}, 0), {{2, 3}}, "axes, not 0");
  expect(ReduceLayer(weft_reduce_max, 2, {0}, 0), {{0, 3}}, "are empty");
  expect(TopKLayer(4), {{2, 3}}, "fewer than 4");
  expect(TopKLayer(0), {{2, 3}}, "at least 1");
  expect(ClampLayer(1, NAN), {{2}}, "is empty");
  expect(BatchMatrixMultiplyLayer(0), {{2, 3}, {2, 3}}, "[2, 3] and [2, 3] do not multiply");
  expect(BatchMatrixMultiplyLayer(0), {{3}, {3, 1}}, "do not multiply");
  expect(BatchMatrixMultiplyLayer(0), {{2, 1, 1}, {3, 1, 1}}, "do not broadcast");
  expect(QuantizeLayer(weft_datatype_q4_0, 32), {{1, 40}}, "whole number of q4_0 blocks");
  expect(DequantizeLayer(kInt32, 32), {{1, 32}}, "not a weight type");
}

}  // namespace
}  // namespace weft
