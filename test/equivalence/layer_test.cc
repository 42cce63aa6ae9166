// What holds for every operator and its node.
#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <fstream>
#include <set>
#include <string>

#include "test/equivalence/runners.h"
#include "test/support/compare.h"

namespace weft {
namespace {

// One set of inputs, and what a serial operator makes of them.
struct Trial {
  Trial(const Layer& tried, Random& random, size_t rows)
      : layer(tried),
        inputs(layer.draw(random, rows)),
        expected(layer.reference(inputs)),
        final_inputs(Clone(inputs)),
        outputs(RunOperator(layer, {final_inputs, OutputsFor(layer, expected)})) {}

  // Expects the same outputs and state from run(inputs).
  void ExpectSame(const char* what, const std::function<Arrays(const Arrays&)>& run) const {
    const Arrays used = Clone(inputs);
    EXPECT_TRUE(Identical(run(used), outputs)) << what;
    EXPECT_TRUE(Identical(used, final_inputs)) << what;
  }

  Call CallOn(const Arrays& in, pthreadpool_t pool) const {
    return {in, OutputsFor(layer, expected), pool};
  }

  const Layer& layer;
  const Arrays inputs;
  const Expected expected;
  const Arrays final_inputs;
  const Arrays outputs;
};

void ExpectMatchesReference(const Trial& trial) {
  const double tolerance = trial.layer.tolerance;
  for (size_t i = 0; i < trial.outputs.size(); ++i) {
    EXPECT_TRUE(
        AllNear(trial.outputs[i].Floats(), trial.expected.outputs[i].values, tolerance, tolerance));
  }
  std::vector<float> state;
  for (size_t i = 0; i < trial.inputs.size(); ++i) {
    const Array& input = trial.final_inputs[i];
    for (const Array& entry : input.entries())
      state.insert(state.end(), entry.Elements().begin(), entry.Elements().end());
    EXPECT_TRUE(!input.entries().empty() || Identical(input, trial.inputs[i]))
        << "input " << i << " changed";
  }
  if (!trial.expected.state.empty()) {
    EXPECT_TRUE(AllNear(state, trial.expected.state, tolerance, tolerance));
  }
}

// A flat array of wider rows, with those of `array` in their middles.
Array Surround(const Array& array, size_t margin) {
  const Array wide(array.type(), {array.rows(), array.channels() + 2 * margin});
  for (size_t row = 0; row < array.rows(); ++row) {
    const size_t offset = (wide.RowBytes(row).size() - array.RowBytes(row).size()) / 2;
    std::ranges::copy(array.RowBytes(row), wide.RowBytes(row).subspan(offset).begin());
  }
  Array flat(array.type(), {wide.size()});
  std::ranges::copy(wide.Bytes(), flat.Bytes().begin());
  return flat;
}

// Gives the node each tensor of numbers as a strided view: a part of a split of a reshape.
Arrays InvokeOnViews(const Layer& layer, Arrays inputs, pthreadpool_t pool) {
  constexpr size_t kMargin = 3;
  GraphBuilder graph;
  Ids ids;
  for (Array& input : inputs) {
    const weft_datatype type = input.type();
    Dims dims = input.dims();
    if (!input.present() || type == weft_datatype_sequence || type == weft_datatype_pointer ||
        dims.empty() || input.size() == 0) {
      ids.push_back(graph.Input(input));
      continue;
    }
    const Layer split = SplitLayer(type, {kMargin, input.channels(), kMargin});
    input = Surround(input, kMargin);
    dims.back() += 2 * kMargin;
    const uint32_t wide = graph.Internal(type);
    Check(weft_define_static_reshape(graph.subgraph(), dims.size(), dims.data(), graph.Input(input),
                                     wide, 0));
    ids.push_back(graph.AddInternal(split, {wide})[1]);
  }
  graph.AddOutput(layer, ids);
  return GraphRunner(graph, pool).Invoke(inputs);
}

void ExpectStridesChangeNothing(const Trial& trial) {
  if (!trial.layer.input_stride) return;
  const size_t padding = trial.layer.output_stride ? 5 : 0;
  Call call = trial.CallOn(trial.inputs, Pool(2));
  call.in[0] = call.in[0].Clone(3);
  call.out[0] = call.out[0].Clone(padding);
  EXPECT_TRUE(Identical(RunOperator(trial.layer, call)[0], trial.outputs[0].Clone(padding)));
}

void ExpectInPlaceChangesNothing(const Trial& trial) {
  if (!trial.layer.in_place || trial.inputs[0].dims() != trial.outputs[0].dims()) return;
  const Arrays inputs = Clone(trial.inputs);
  EXPECT_TRUE(Identical(RunOperator(trial.layer, {inputs, {inputs[0]}, Pool(2)}), trial.outputs));
}

// An operator may run on another pool than the one that it was reshaped for.
void ExpectOtherPoolsChangeNothing(const Trial& trial) {
  Layer layer = trial.layer;
  layer.reshape = [&](const Call& c) { return trial.layer.reshape({c.in, c.out, Pool(2), c.op}); };
  for (const size_t threads : {1, 3}) {
    trial.ExpectSame("another pool", [&](const Arrays& in) {
      return RunOperator(layer, trial.CallOn(in, Pool(threads)));
    });
  }
}

class LayerTest : public TierTest, public testing::WithParamInterface<size_t> {
 protected:
  // Runs `check` on trials from one row up to enough for many tasks, for several random layers.
  static void ForEachTrial(const std::function<void(const Trial&)>& check) {
    ForEachSeed(Cases()[GetParam()].seeds, [&](Random& random) {
      const Layer layer = Cases()[GetParam()].make(random);
      for (const size_t rows : {size_t{0}, size_t{1}, random.Integer(2, 4), random.Integer(5, 30),
                                random.Integer(100, 300)}) {
        SCOPED_TRACE(testing::Message() << rows << " rows");
        check(Trial(layer, random, rows));
      }
    });
  }
};

TEST_P(LayerTest, EveryWayToRunAgreesWithTheReference) {
  ForEachTrial([](const Trial& trial) {
    const Layer& layer = trial.layer;
    ExpectMatchesReference(trial);
    for (const size_t threads : {1, 2, 3}) {
      SCOPED_TRACE(testing::Message() << threads << " threads");
      pthreadpool_t pool = Pool(threads);
      trial.ExpectSame(
          "operator", [&](const Arrays& in) { return RunOperator(layer, trial.CallOn(in, pool)); });
      trial.ExpectSame("node", [&](const Arrays& in) {
        return GraphRunner(GraphBuilder(layer, in), pool).Invoke(in);
      });
    }
    trial.ExpectSame("views", [&](const Arrays& in) { return InvokeOnViews(layer, in, Pool(2)); });
    ExpectOtherPoolsChangeNothing(trial);
    ExpectStridesChangeNothing(trial);
    ExpectInPlaceChangesNothing(trial);
  });
}

Array Rounded(const Array& array, weft_datatype type) {
  return Array::Of(array.dims(), reference::RoundToFloat16(array.Floats()), type);
}

// Makes f16 of the f32 inputs that `narrows` picks, and of the outputs if `type` is f16. Expects
// from run(layer, call) what f32 gives for the same values, rounded once.
void ExpectHalvesRoundOnce(const Trial& trial, weft_datatype type,
                           const std::function<bool(size_t)>& narrows,
                           const std::function<Arrays(const Layer&, const Call&)>& run) {
  Arrays wide = Clone(trial.inputs);
  Call call = {.in = Clone(wide), .pool = Pool(2), .type = type};
  for (size_t i = 0; i < wide.size(); ++i) {
    if (wide[i].type() != kF32 || !narrows(i)) continue;
    call.in[i] = Rounded(wide[i], kF16);
    wide[i] = Rounded(wide[i], kF32);
  }
  Arrays expected = RunOperator(trial.layer, trial.CallOn(wide, nullptr));
  for (Array& output : expected) {
    if (output.type() == kF32 && type == kF16) output = Rounded(output, kF16);
    call.out.emplace_back(output.type(), output.dims());
  }
  Layer layer = trial.layer;
  if (layer.type == kF32) layer.type = type;
  EXPECT_TRUE(Identical(run(layer, call), expected));
  for (size_t i = 0; i < wide.size(); ++i) {
    EXPECT_TRUE(wide[i].entries().empty() || Identical(call.in[i], wide[i])) << "the state";
  }
}

TEST_P(LayerTest, HalvesAreComputedInF32) {
  ForEachSeed(1, [](Random& random) {
    const Layer layer = Cases()[GetParam()].make(random);
    if (!layer.takes_halves) return;
    for (const size_t rows : {0, 1, 70}) {
      const Trial trial(layer, random, rows);
      const auto is_activation = [&](size_t i) {
        return std::ranges::count(layer.parameters, i) == 0;
      };
      const auto on_views = [](const Layer& l, const Call& c) {
        return InvokeOnViews(l, c.in, c.pool);
      };
      ExpectHalvesRoundOnce(trial, kF16, is_activation,
                            [](const Layer& l, const Call& c) { return RunOperator(l, c); });
      ExpectHalvesRoundOnce(
          trial, kF16, [&](size_t) { return random.Bits() % 2 == 0; }, on_views);
      ExpectHalvesRoundOnce(
          trial, kF32, [](size_t) { return true; }, on_views);
    }
  });
}

TEST_P(LayerTest, ReshapedEqualsFresh) {
  ForEachSeed(1, [](Random& random) {
    const Layer layer = Cases()[GetParam()].make(random);
    GraphRunner runner(GraphBuilder(layer, layer.draw(random, 1)), Pool(2));
    OperatorOwner op;
    for (size_t round = 0; round < 12; ++round) {
      const Arrays inputs = layer.draw(random, random.Integer(0, round % 3 == 1 ? 100 : 5));
      const Arrays fresh_inputs = Clone(inputs);
      const Arrays fresh = GraphRunner(GraphBuilder(layer, inputs)).Invoke(fresh_inputs);
      Call call = {.in = Clone(inputs), .pool = Pool(2)};
      for (const Array& output : fresh) call.out.emplace_back(output.type(), output.dims());

      EXPECT_TRUE(Identical(RunOperator(layer, call, op), fresh)) << "round " << round;
      EXPECT_TRUE(Identical(call.in, fresh_inputs)) << "round " << round;
      runner.Reshape(inputs);
      EXPECT_TRUE(Identical(runner.Invoke(inputs), fresh)) << "round " << round;
      EXPECT_TRUE(Identical(inputs, fresh_inputs)) << "round " << round;
    }
  });
}

TEST_P(LayerTest, RoundingModeIsKeptAndIgnored) {
  ForEachSeed(1, [](Random& random) {
    const Layer layer = Cases()[GetParam()].make(random);
    const Trial trial(layer, random, 40);
    for (const size_t threads : {1, 2}) {
      trial.ExpectSame("rounding upward", [&](const Arrays& in) {
        pthreadpool_t pool = Pool(threads);
        std::fesetround(FE_UPWARD);
        Arrays outputs = RunOperator(layer, trial.CallOn(in, pool));
        volatile float one = 1;
        EXPECT_GT(one + 1e-20F, 1);
        std::fesetround(FE_TONEAREST);
        return outputs;
      });
    }
  });
}

INSTANTIATE_TEST_SUITE_P(All, LayerTest, testing::Range<size_t>(0, Cases().size()), CaseName);

// The X of each line of weft.h that starts with `prefix` X `suffix`.
std::vector<std::string> NamesInHeader(const std::string& prefix, const std::string& suffix) {
  std::ifstream header("include/weft.h");
  std::vector<std::string> names;
  for (std::string line; std::getline(header, line);) {
    if (line.starts_with(prefix))
      names.push_back(line.substr(prefix.size(), line.find(suffix) - prefix.size()));
  }
  EXPECT_FALSE(names.empty()) << prefix;
  return names;
}

TEST(Coverage, EveryNodeAndFunctionOfTheHeaderHasACase) {
  std::set<std::string> covered = {"tensor_value"};
  for (const Case& each : Cases()) covered.insert({each.node, each.name()});
  for (const std::string& node : NamesInHeader("enum weft_status weft_define_", "(")) {
    EXPECT_TRUE(covered.contains(node)) << "weft_define_" << node << " has no case";
  }
  for (const std::string node : {"unary_", "binary_", "norm_", "reduce_"}) {
    for (const std::string& function : NamesInHeader("  weft_" + node, " =")) {
      const std::string name = node + function;
      EXPECT_TRUE(covered.contains(name) || covered.contains("static_" + name))
          << "weft_" << name << " has no case";
    }
  }
}

}  // namespace
}  // namespace weft
