// weft.hpp passes each argument to the right place. The operators have their own tests.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "weft.hpp"

namespace weft {
namespace {

using Floats = std::vector<float>;
using Formula = std::function<Value(Value)>;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

const Floats kInput = {1, 2, 3, 6, 5, 4};  // [2, 3]

Floats Evaluate(const Formula& formula, const Floats& input = kInput) {
  Initialize();
  Subgraph graph;
  const Value x = graph.Input({2, 3});
  const Value y = graph.Output(formula(x));
  Runtime runtime(graph);
  const Dims dims = runtime.DimsOf(y);
  EXPECT_EQ(dims, y.dims());
  Floats output(std::accumulate(dims.begin(), dims.end(), size_t{1}, std::multiplies()));
  runtime.Setup({x.Bind(input.data()), y.Bind(output.data())});
  runtime.Invoke();
  return output;
}

void Expect(const Formula& formula, const Floats& expected, const Floats& input = kInput) {
  EXPECT_THAT(Evaluate(formula, input), Pointwise(FloatNear(1e-4F), expected));
}

void ExpectEach(const Formula& formula, float (*function)(float), const Floats& input = kInput) {
  Floats expected;
  for (const float x : input) expected.push_back(function(x));
  Expect(formula, expected, input);
}

Value Indices(Value like, const std::vector<int32_t>& indices) {
  return like.graph().Define(weft_datatype_int32, {indices.size()}, indices.data());
}

TEST(CppLayer, Arithmetic) {
  ExpectEach([](Value x) { return (1 - x) / 4 + 2 * -x * x - 8 / x; },
             [](float x) { return (1 - x) / 4 - 2 * x * x - 8 / x; });
  ExpectEach([](Value x) { return Pow(2, Minimum(x, 4)) + SquaredDifference(Maximum(x, 3), 1); },
             [](float x) {
               return std::pow(2.0F, std::min(x, 4.0F)) + std::pow(std::max(x, 3.0F) - 1, 2.0F);
             });
  Expect([](Value x) { return Clamp(x, 2, 5); }, {2, 2, 3, 5, 5, 4});
}

TEST(CppLayer, Functions) {
  const std::pair<Value (*)(Value), float (*)(float)> functions[] = {
      {Abs, std::abs},
      {Exp, std::exp},
      {Sin, std::sin},
      {Cos, std::cos},
      {Tanh, std::tanh},
      {Square, [](float x) { return x * x; }},
      {Sigmoid, [](float x) { return 1 / (1 + std::exp(-x)); }},
      {Silu, [](float x) { return x / (1 + std::exp(-x)); }},
      {Gelu, [](float x) { return x * (1 + std::erf(x / std::sqrt(2.0F))) / 2; }},
      {GeluTanh,
       [](float x) { return x * (1 + std::tanh(0.7978846F * (x + 0.044715F * x * x * x))) / 2; }},
      {Softplus, [](float x) { return std::log1p(std::exp(x)); }},
      {Relu, [](float x) { return std::max(x, 0.0F); }},
      {ReluSquared, [](float x) { return x * std::max(x, 0.0F); }},
  };
  for (const auto& [node, function] : functions) ExpectEach(node, function, {-2, -1, 0, 1, 2, 3});
  ExpectEach(Log, std::log);
  ExpectEach(Sqrt, std::sqrt);
  ExpectEach(Rsqrt, [](float x) { return 1 / std::sqrt(x); });
}

TEST(CppLayer, Matrices) {
  Initialize();
  const Weights weights = PackWeights(weft_datatype_fp16, 2, 3, kInput.data());
  Expect(
      [&](Value x) {
        return Linear(x, weights, x.graph().Constant({100, 200}));
      },
      {114, 228, 128, 277});
  Expect([&](Value x) { return x + Embed(Indices(x, {1}), weights); }, {7, 7, 7, 12, 10, 8});
  Expect([](Value x) { return MatMul(x, x, WEFT_FLAG_TRANSPOSE_B); }, {14, 28, 28, 77});
}

TEST(CppLayer, NormsAndReductions) {
  Expect(
      [](Value x) {
        return Normalize(weft_norm_l2, x, 0, x.graph().Constant({5, 10, 15}),
                         x.graph().Constant({1, 1, 1}));
      },
      {4, 9, 1, 1, 1, 16}, {3, 4, 0, 0, 0, 2});
  Expect([](Value x) { return Softmax(Log(x)) * 30; }, {5, 10, 15, 12, 10, 8});
  Expect([](Value x) { return Reduce(weft_reduce_mean, x, {-1}); }, {2, 5});
  Expect([](Value x) { return TopK(x, 2).first; }, {3, 2, 6, 5});
  Expect([](Value x) { return Gather(Reshape(x, {0, 1}), TopK(x, 1).second); }, {3, 1});
  Expect([](Value x) { return Gather(x, Reduce(weft_reduce_argmax, -x, {0})); },
         {1, 2, 3, 1, 2, 3, 1, 2, 3});
}

TEST(CppLayer, ShapesAndTypes) {
  Expect([](Value x) { return Transpose(x, {1, 0}); }, {1, 6, 2, 5, 3, 4});
  Expect([](Value x) { return Slice(x, {{-1, 1}, {1, 2}}); }, {5, 4});
  Expect([](Value x) { return Pad(x, {{0, 0}, {1, 0}}, 9); }, {9, 1, 2, 3, 9, 6, 5, 4});
  Expect(
      [](Value x) {
        const std::vector<Value> parts = Split(x, {1, 2});
        EXPECT_EQ(parts[1].channels(), 2);
        return Concatenate({parts[1], parts[0]});
      },
      {2, 3, 1, 5, 4, 6});
  Expect([](Value x) { return Convert(Convert(x + 256, weft_datatype_bf16), weft_datatype_fp32); },
         {256, 258, 260, 262, 260, 260});
}

TEST(CppLayer, RopeTurnsEachTokenByItsPosition) {
  Expect(
      [](Value x) {
        return Rope(Reshape(x, {3, 1, 2}), RopeTable(Indices(x, {0, 1, 2}), {std::acos(0.0)}));
      },
      {1, 2, -6, 3, -5, -4});
}

// One sequence of two tokens, with memory that serves as recurrent state or as a page.
Floats EvaluateWithState(const Dims& table_dims, Floats& memory,
                         const std::function<Value(const State&, Value)>& formula) {
  Initialize();
  Subgraph graph;
  const Value x = graph.Input({2, 3});
  const State state = {graph.Input({1}, weft_datatype_sequence),
                       graph.Input(table_dims, weft_datatype_pointer), sizeof(float)};
  const Value y = graph.Output(formula(state, x));
  Runtime runtime(graph, nullptr, 0, CreateOwned<Workspace>(weft_create_workspace));
  const weft_sequence sequence = {0, 0, 2};
  const std::array<void*, 1> table = {memory.data()};
  Floats output(kInput.size());
  runtime.Setup({x.Bind(kInput.data()), state.sequences.Bind(&sequence),
                 state.table.Bind(table.data()), y.Bind(output.data())});
  runtime.Invoke();
  return output;
}

TEST(CppLayer, State) {
  Floats memory = {-1, 7, 8, 9};
  EXPECT_EQ(EvaluateWithState({1}, memory, TokenShift), Floats({7, 8, 9, 1, 2, 3}));
  const auto add_and_double = [](const State& state, Value x) {
    const Value old = ReadState(state, 3);
    WriteState(state, old * 2);
    return x + old;
  };
  EXPECT_EQ(EvaluateWithState({1}, memory, add_and_double), Floats({7, 7, 7, 12, 10, 8}));
  EXPECT_EQ(memory, Floats({-1, 12, 10, 8}));
}

TEST(CppLayer, AttentionWithEqualScoresAveragesTheValues) {
  const weft_attention_params params = {
      .heads = 1, .kv_heads = 1, .head_size = 3, .scale = 1, .cache_type = weft_datatype_fp32};
  size_t page_bytes = 0;
  ThrowIfFailed(weft_get_attention_page_size(&params, &page_bytes));
  Floats page(1 + page_bytes / sizeof(float), -1);
  const auto attend = [&](const State& pages, Value x) {
    return Attend(pages, params, x * 0, -x, x);
  };
  EXPECT_THAT(EvaluateWithState({1, 1}, page, attend),
              Pointwise(FloatNear(1e-5F), Floats({1, 2, 3, 3.5, 3.5, 3.5})));
  EXPECT_EQ(page[0], -1);
}

TEST(CppLayer, MistakesThrow) {
  Initialize();
  Subgraph graph(1);
  Subgraph other;
  const Value x = graph.Input({2, 3});
  const auto throws = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([&] { x + graph.Constant({1, 2}); }, throws("[2, 3]"));
  EXPECT_THAT([&] { x + other.Input({3}); }, throws("another subgraph"));
  EXPECT_THAT([&] { Exp(Value()); }, throws("missing"));
  EXPECT_THAT([&] { Concatenate({}); }, throws("missing"));
  EXPECT_THAT([&] { graph.Output(x); }, throws("cannot be an output"));
  EXPECT_THAT([&] { graph.Input({1}); }, throws("reserved"));
  EXPECT_THAT([&] { Value(graph, 99).dims(); }, throws("not defined"));
  graph.Output(-x);
  EXPECT_THAT([&] { Runtime(graph).Invoke(); },
              testing::Throws<Error>(testing::Property(&Error::status, weft_status_invalid_state)));
}

}  // namespace
}  // namespace weft
