// What a runtime is made of: its nodes after fusion, its views and its arena.
#include "src/subgraph/runtime.h"

#include <gtest/gtest.h>

#include <thread>

#include "src/subgraph/planner.h"
#include "src/subgraph/subgraph.h"
#include "test/equivalence/runners.h"

namespace weft {
namespace {

// ---- XNNPACK's cases for RoPE ----

struct RopeNodeTest : TierTest, testing::WithParamInterface<weft_datatype> {
  Arrays Draw(Random& random) const {
    const Dims dims = {random.Integer(5, 15), random.Integer(5, 15), random.Integer(5, 15),
                       2 * random.Integer(5, 15)};
    return {RandomArray(random, dims, 0.1F, 1, GetParam()),
            RandomArray(random, {random.Integer(dims[1], 15), dims[3]}, 0.1F, 1, GetParam())};
  }

  const Layer layer = RopeLayer(GetParam(), 0);
};

TEST_P(RopeNodeTest, Define) {
  Random random;
  const GraphBuilder builder(layer, Draw(random));
  const Graph& graph = builder.subgraph()->graph();
  ASSERT_EQ(graph.nodes.size(), 1);
  EXPECT_STREQ(graph.nodes[0].op->name(), "rope");
  EXPECT_EQ(graph.nodes[0].inputs, (ValueIds{0, 1}));
  EXPECT_EQ(graph.nodes[0].outputs, ValueIds{2});
  EXPECT_EQ(graph.nodes[0].flags, 0);
  EXPECT_EQ(graph.values[2].tensor.datatype, GetParam());
}

TEST_P(RopeNodeTest, MatchesTheOperatorWithoutAReshape) {
  ForEachSeed(3, [&](Random& random) {
    const Arrays inputs = Draw(random);
    GraphBuilder graph;
    graph.AddOutput(layer, {graph.Input(inputs[0]), graph.Static(inputs[1])});
    EXPECT_TRUE(Identical(GraphRunner(graph).Invoke({inputs[0]}),
                          RunOperator(layer, {inputs, {Array(GetParam(), inputs[0].dims())}})));
  });
}

TEST_P(RopeNodeTest, GrowingNeedsReallocationAndShrinkingDoesNot) {
  ForEachSeed(3, [&](Random& random) {
    const Arrays inputs = Draw(random);
    const GraphRunner runner(GraphBuilder(layer, inputs));
    const auto reshape = [&](size_t more, size_t more_channels) {
      const Dims& dims = inputs[0].dims();
      const Shape shape = {dims[0] + more, dims[1], dims[2] + more, dims[3] + more_channels};
      Check(weft_reshape_external_value(runner.runtime(), 0, 4, shape.dims().data()));
      const weft_status status = runner.runtime()->ReshapeNode(0);
      EXPECT_TRUE(runner.runtime()->graph().values[2].tensor.shape == shape);
      return status;
    };
    EXPECT_EQ(reshape(4, 4), weft_status_reallocation_required);
    EXPECT_EQ(reshape(4, 0), weft_status_success);
    EXPECT_EQ(reshape(4, 4), weft_status_success);
  });
}

TEST_P(RopeNodeTest, AShortOrNarrowTableIsAnErrorAtSetup) {
  const Array input(GetParam(), {3, 1, 8});
  for (const Dims& dims : {Dims{2, 8}, Dims{6, 4}}) {
    const Array table(GetParam(), dims);
    GraphRunner runner(GraphBuilder(layer, {input, table}));
    runner.Reshape({input, table});
    const weft_external_value bindings[] = {
        {0, input.data()}, {1, table.data()}, {2, input.data()}};
    EXPECT_TRUE(Rejects(weft_setup_runtime(runner.runtime(), 3, bindings), "does not fit"));
  }
}

INSTANTIATE_TEST_SUITE_P(Types, RopeNodeTest, testing::Values(kF32, kF16));

// ---- Fusion and views ----

struct RuntimeTest : TierTest {
  size_t CountNodes(uint32_t flags = 0) const {
    return GraphRunner(graph, nullptr, flags).runtime()->graph().nodes.size();
  }
  size_t ArenaBytes(uint32_t flags = 0) const {
    return GraphRunner(graph, nullptr, flags).runtime()->arena_bytes();
  }
  Layer Projection(weft_datatype type, size_t columns = 8) {
    return FullyConnectedLayer(type, random.Weights(type, columns, 64), 64);
  }

  const weft_status initialized = weft_initialize(nullptr);  // Before the graph is made.
  Random random;
  const Array x = RandomArray(random, {1000, 64});
  GraphBuilder graph;
  const uint32_t input = graph.Input(x);
  const Layer negate = UnaryLayer(weft_unary_negate);
  const Layer add = BinaryLayer(weft_binary_add);
};

TEST_F(RuntimeTest, AnElementwiseChainBecomesOneNodeWithNoValuesBetween) {
  const uint32_t y = graph.AddInternal(negate, {input})[0];
  const uint32_t twice = graph.AddInternal(add, {y, y})[0];
  graph.AddOutput(add, {input, twice});
  EXPECT_EQ(CountNodes(), 1);
  EXPECT_EQ(CountNodes(WEFT_FLAG_NO_FUSION), 3);
  EXPECT_LT(ArenaBytes(), x.Bytes().size() / 4);
  EXPECT_TRUE(Identical(GraphRunner(graph).Invoke({x}),
                        RunOperator(negate, {{x}, {Array(kF32, x.dims())}})));
}

TEST_F(RuntimeTest, ValuesThatOthersNeedAreNotFusedAway) {
  const uint32_t external = graph.AddOutput(negate, {input})[0];
  const uint32_t shared = graph.AddInternal(negate, {external})[0];
  graph.AddOutput(negate, {shared});
  graph.AddOutput(SoftmaxLayer(), {shared});
  EXPECT_EQ(CountNodes(), 4);
}

TEST_F(RuntimeTest, IndependentProjectionsAreGrouped) {
  for (const weft_datatype type :
       {weft_datatype_q4_0, kF32, weft_datatype_q4_0, kF16, weft_datatype_q4_0}) {
    graph.AddOutput(Projection(type), {input, kNoValue});
  }
  graph.AddOutput(Projection(kF32), {graph.Input(x), kNoValue});
  EXPECT_EQ(CountNodes(), 1);
}

TEST_F(RuntimeTest, ANodeQuantizesItsRowsIfAllItsReadersWould) {
  const auto quantizes = [&](const Layer& producer, const std::vector<Layer>& readers) {
    GraphBuilder own;
    const uint32_t rows = own.AddInternal(producer, {own.Input(x)})[0];
    for (const Layer& reader : readers) own.AddOutput(reader, {rows, kNoValue});
    GraphRunner fused(own, Pool(2));
    EXPECT_TRUE(
        Identical(fused.Invoke({x}), GraphRunner(own, nullptr, WEFT_FLAG_NO_FUSION).Invoke({x})));
    weft_node_info info;
    Check(weft_get_node_info(fused.runtime(), 0, &info));
    return std::string_view(info.kernels).ends_with(" int8");
  };
  const Layer q4 = Projection(weft_datatype_q4_0);
  EXPECT_TRUE(quantizes(negate, {q4}));
  EXPECT_TRUE(quantizes(SoftmaxLayer(), {q4, Projection(weft_datatype_q5_0)}));
  EXPECT_FALSE(quantizes(negate, {q4, Projection(kF32)}));
  EXPECT_FALSE(quantizes(negate, {Projection(kF32), q4}));
  EXPECT_FALSE(quantizes(negate, {q4, negate}));
  EXPECT_FALSE(quantizes(SliceLayer(kF32, Offsets(2), {500, 64}), {q4}));
}

TEST_F(RuntimeTest, RowsThatAreQuantizedInTheirNodeMayBeLongAndBroadcast) {
  constexpr size_t kDepth = 2080;
  const Arrays inputs = {RandomArray(random, {3, 1, kDepth}), RandomArray(random, {5, 1}),
                         RandomArray(random, {1})};
  GraphBuilder own;
  const Ids ids = {own.Input(inputs[0]), own.Input(inputs[1]), own.Input(inputs[2])};
  const uint32_t sum = own.AddInternal(add, {own.AddInternal(add, {ids[0], ids[1]})[0], ids[2]})[0];
  own.AddOutput(FullyConnectedLayer(weft_datatype_q8_0,
                                    random.Weights(weft_datatype_q8_0, 8, kDepth), kDepth),
                {sum, kNoValue});
  EXPECT_TRUE(Identical(GraphRunner(own, Pool(3)).Invoke(inputs),
                        GraphRunner(own, nullptr, WEFT_FLAG_NO_FUSION).Invoke(inputs)));
}

TEST_F(RuntimeTest, AProjectionWaitsForItsInput) {
  const uint32_t first = graph.AddInternal(Projection(kF32, 64), {input, kNoValue})[0];
  graph.AddOutput(Projection(kF32), {first, kNoValue});
  EXPECT_EQ(CountNodes(), 2);
}

TEST_F(RuntimeTest, ViewsTakeNoArena) {
  const uint32_t heads = graph.AddInternal(ReshapeLayer(kF32, {2, 32}), {input})[0];
  const uint32_t half = graph.AddInternal(SplitLayer(kF32, {16, 16}), {heads})[1];
  graph.AddOutput(SoftmaxLayer(), {graph.AddInternal(SplitLayer(kF32, {4, 12}), {half})[1]});
  EXPECT_EQ(ArenaBytes(), 0);
}

TEST_F(RuntimeTest, ALongChainTakesTurnsInTwoBuffers) {
  uint32_t value = input;
  for (int i = 0; i < 20; ++i) value = graph.AddInternal(SoftmaxLayer(), {value})[0];
  graph.AddOutput(SoftmaxLayer(), {value});
  EXPECT_LE(ArenaBytes(), 2 * x.Bytes().size());
}

TEST_F(RuntimeTest, RuntimesOfOneSubgraphRunAtOnceOnOnePool) {
  graph.AddOutput(Projection(weft_datatype_q8_0),
                  {graph.AddInternal(negate, {input})[0], kNoValue});
  const Arrays expected = GraphRunner(graph).Invoke({x});
  const auto work = [&, pool = Pool(2)] {
    for (int i = 0; i < 20; ++i)
      EXPECT_TRUE(Identical(GraphRunner(graph, pool).Invoke({x}), expected));
  };
  const std::jthread other(work);
  work();
}

// ---- The planner ----

TEST_F(RuntimeTest, ThePlannerOverlapsNothingThatIsAliveAtOnce) {
  ForEachSeed(200, [](Random& source) {
    std::vector<Allocation> plan(source.Integer(0, 40));
    size_t total = 0;
    for (Allocation& each : plan) {
      const size_t first = source.Integer(0, 20);
      each = {first, first + source.Integer(0, 6), source.Integer(0, 9) * source.Integer(1, 99)};
      total += RoundUp(each.bytes, kCacheLine);
    }
    const size_t arena = PlanArena(plan);
    EXPECT_LE(arena, total);
    for (const Allocation& a : plan) {
      EXPECT_EQ(a.offset % kCacheLine, 0);
      EXPECT_LE(a.offset + a.bytes, arena);
      for (const Allocation& b : std::span(plan).first(&a - plan.data())) {
        EXPECT_TRUE(a.last_step < b.first_step || b.last_step < a.first_step ||
                    a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
      }
    }
  });
}

TEST_F(RuntimeTest, ThePlannerFillsGaps) {
  Allocation plan[] = {{0, 0, 1024}, {0, 2, 640}, {1, 2, 512}, {2, 2, 500}};
  EXPECT_EQ(PlanArena(plan), 1024 + 640);
}

}  // namespace
}  // namespace weft
