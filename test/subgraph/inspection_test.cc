// What users see of a runtime from outside: workspaces, profiles, pictures and the place of errors.
#include <gmock/gmock.h>

#include <string>

#include "test/equivalence/runners.h"

namespace weft {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string Printed(auto print, auto handle) {
  size_t size = 0;
  EXPECT_EQ(print(handle, 0, nullptr, &size), weft_status_reallocation_required);
  std::string text(size, '?');
  Check(print(handle, size, text.data(), &size));
  EXPECT_EQ(text.find('\0'), size - 1);
  return text;
}

// softmax(fully_connected(-x + x')), whose first two nodes fuse.
struct InspectionTest : TierTest {
  static constexpr size_t kInputs = 64;
  static constexpr size_t kOutputs = 32;

  InspectionTest() {
    const uint32_t first = graph.Input(Rows(3));
    const uint32_t second = graph.Input(Rows(3));
    const Ids negated = graph.AddInternal(UnaryLayer(weft_unary_negate), {first});
    const Ids sum = graph.AddInternal(BinaryLayer(weft_binary_add), {negated[0], second});
    const Layer projection = FullyConnectedLayer(
        weft_datatype_q4_0, random.Weights(weft_datatype_q4_0, kOutputs, kInputs), kInputs);
    graph.AddOutput(SoftmaxLayer(), graph.AddInternal(projection, {sum[0], kNoValue}));
  }

  Array Rows(size_t rows) { return RandomArray(random, {rows, kInputs}); }

  Arrays Expect(const Arrays& inputs) const {
    GraphRunner plain(graph);
    plain.Reshape(inputs);
    return plain.Invoke(inputs);
  }

  static weft_runtime_info InfoOf(weft_runtime_t runtime) {
    weft_runtime_info info;
    Check(weft_get_runtime_info(runtime, &info));
    return info;
  }
  static weft_node_info NodeOf(weft_runtime_t runtime, size_t index) {
    weft_node_info info;
    Check(weft_get_node_info(runtime, index, &info));
    return info;
  }

  const weft_status initialized = weft_initialize(nullptr);  // Before the graph is made.
  Random random;
  GraphBuilder graph;
};

TEST_F(InspectionTest, ARuntimeStaysSetUpWhenAnotherGrowsTheirWorkspace) {
  const Arrays inputs = {Rows(3), Rows(3)};
  weft_workspace_t workspace = nullptr;
  Check(weft_create_workspace(&workspace));
  GraphRunner small(graph, nullptr, 0, workspace);
  const Arrays outputs = small.Setup(inputs);
  {
    GraphRunner large(graph, nullptr, 0, workspace);
    Check(weft_release_workspace(workspace));
    const Arrays many = {Rows(2000), Rows(2000)};
    large.Reshape(many);
    EXPECT_TRUE(Identical(large.Invoke(many), Expect(many)));
    EXPECT_GE(InfoOf(large.runtime()).arena_bytes, 2000 * (kInputs + kOutputs) * sizeof(float));
    EXPECT_EQ(InfoOf(small.runtime()).workspace_bytes, InfoOf(large.runtime()).arena_bytes);
    EXPECT_LT(InfoOf(small.runtime()).arena_bytes, 4096);
  }
  Check(weft_invoke_runtime(small.runtime()));
  EXPECT_TRUE(Identical(outputs, Expect(inputs)));
}

TEST_F(InspectionTest, AProfileCountsWorkAndTimeUntilItIsReset) {
  GraphRunner runner(graph, Pool(2), WEFT_FLAG_PROFILE);
  const Arrays inputs = {Rows(500), Rows(500)};
  runner.Reshape(inputs);
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Identical(runner.Invoke(inputs), Expect(inputs)));
  ASSERT_EQ(InfoOf(runner.runtime()).num_nodes, 3);
  const weft_node_info node = NodeOf(runner.runtime(), 1);
  EXPECT_STREQ(node.name, "fully_connected");
  EXPECT_EQ(node.kernels, std::string(weft_get_isa()) + " q4_0*int8");
  EXPECT_GT(node.tasks, 1);
  EXPECT_EQ(node.operations, kInputs * kOutputs * 500 * 2 * 2);
  EXPECT_EQ(node.bytes, 2 * (kOutputs * kInputs / 32 * 18 + (kInputs + kOutputs) * 500 * 4));
  EXPECT_LT(node.idle_nanoseconds, node.nanoseconds);

  Check(weft_reset_runtime_profile(runner.runtime()));
  EXPECT_EQ(NodeOf(runner.runtime(), 1).nanoseconds, 0);
  weft_node_info unused;
  EXPECT_TRUE(Rejects(weft_get_node_info(runner.runtime(), 3, &unused), "node 3 is outside"));
}

TEST_F(InspectionTest, NothingIsTimedUnasked) {
  GraphRunner runner(graph);
  runner.Invoke({Rows(3), Rows(3)});
  EXPECT_STREQ(NodeOf(runner.runtime(), 2).name, "softmax");
  EXPECT_EQ(NodeOf(runner.runtime(), 2).nanoseconds, 0);
}

TEST_F(InspectionTest, GraphsPrintAsDefinedAndAsFused) {
  EXPECT_THAT(Printed(weft_print_subgraph, graph.subgraph()),
              AllOf(testing::StartsWith("digraph"), HasSubstr(R"(label="node 0\nunary")"),
                    HasSubstr("v1 -> n1;"), HasSubstr("n2 -> n3 [label="), HasSubstr("f32 [3, 32]"),
                    HasSubstr("n3 -> v2;")));
  GraphRunner runner(graph);
  runner.Reshape({Rows(7), Rows(7)});
  EXPECT_THAT(Printed(weft_print_runtime, runner.runtime()),
              AllOf(HasSubstr(R"(label="nodes 0, 1\nelementwise int8")"),
                    HasSubstr(R"(label="node 2\nfully_connected q4_0*int8")"),
                    HasSubstr("f32 [7, 32]"), Not(HasSubstr("n3"))));
}

TEST_F(InspectionTest, AnErrorNamesTheDefinedNodeItsValuesAndBothShapes) {
  const auto reshape = [&](const Dims& first, const Dims& second) {
    const GraphRunner runner(graph);
    Check(weft_reshape_external_value(runner.runtime(), 0, first.size(), first.data()));
    Check(weft_reshape_external_value(runner.runtime(), 1, second.size(), second.data()));
    EXPECT_EQ(weft_reshape_runtime(runner.runtime()), weft_status_invalid_parameter);
    return std::string(weft_last_error());
  };
  EXPECT_THAT(reshape({2, 64}, {3, 64}),
              AllOf(testing::StartsWith("nodes 0, 1: "), HasSubstr("value 0 of f32 [2, 64]"),
                    HasSubstr("value 1 of f32 [3, 64]")));
  EXPECT_THAT(reshape({2, 60}, {2, 60}),
              AllOf(testing::StartsWith("node 2: fully_connected: "), HasSubstr("[2, 64]"),
                    testing::ContainsRegex(R"(value [0-9]+ of f32 \[2, 60\])")));
}

}  // namespace
}  // namespace weft
