// Random graphs, fused and unfused, against their operators run in turn.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "src/quantization/format.h"
#include "test/equivalence/runners.h"

namespace weft {
namespace {

// Values are indices into one list. The first axis of a live value is the batch, and so may change.
class RandomGraph {
 public:
  explicit RandomGraph(Random& random) : random_(random) {
    AddInput({32 * random.Integer(1, 4)});
    for (size_t count = random.Integer(2, 30); nodes_.size() < count;) AddNodes(PickLive());
    for (Value& value : values_) {
      // Some results are left unread, and some are both read and handed out.
      const bool is_output =
          random.Bits() % 8 < (value.read ? 1U : 7U) || &value == &values_.back();
      if (value.role == Role::kInternal && is_output) value.role = Role::kOutput;
    }
  }

  Arrays DrawInputs(size_t batch) const {
    Arrays inputs;
    for (const Value& value : values_) {
      if (value.role != Role::kInput) continue;
      Dims dims = value.example.dims();
      dims[0] = batch;
      inputs.push_back(RandomArray(random_, dims));
    }
    return inputs;
  }

  Arrays RunOperators(const Arrays& inputs) const {
    Arrays arrays;
    auto input = inputs.begin();
    for (const Value& value : values_)
      arrays.push_back(value.role == Role::kInput ? *input++ : value.example);
    for (const Node& node : nodes_) {
      std::ranges::copy(Run(node.layer, Select(arrays, node.inputs)), &arrays[node.first_output]);
    }
    Arrays outputs;
    for (size_t i = 0; i < values_.size(); ++i) {
      if (values_[i].role == Role::kOutput) outputs.push_back(arrays[i]);
    }
    return outputs;
  }

  void Define(GraphBuilder& graph) const {
    Ids ids;
    for (const Value& value : values_) {
      ids.push_back(value.role == Role::kInput    ? graph.Input(value.example)
                    : value.role == Role::kStatic ? graph.Static(value.example)
                    : value.role == Role::kOutput ? graph.Output()
                                                  : graph.Internal());
    }
    for (const Node& node : nodes_) {
      const uint32_t* outputs = &ids[node.first_output];
      Check(node.layer.define({graph.subgraph(), Select(ids, node.inputs),
                               Ids(outputs, outputs + node.layer.num_outputs)}));
    }
  }

 private:
  enum class Role { kInput, kStatic, kInternal, kOutput };
  using Indices = std::vector<size_t>;

  struct Value {
    Array example;
    Role role;
    bool read = false;
  };
  struct Node {
    Layer layer;
    Indices inputs;
    size_t first_output;
  };

  template <class T>
  static std::vector<T> Select(const std::vector<T>& all, const Indices& indices) {
    std::vector<T> selected;
    for (const size_t index : indices) selected.push_back(all[index]);
    return selected;
  }

  static Arrays Run(const Layer& layer, const Arrays& inputs) {
    return RunOperator(layer, {inputs, OutputsFor(layer, layer.reference(inputs))});
  }

  bool OneIn(size_t count) { return random_.Bits() % count == 0; }
  Dims DimsOf(size_t value) const { return values_[value].example.dims(); }
  size_t DivisorOf(size_t count) { return std::gcd(count, random_.Integer(1, 4)); }

  // Mostly the latest, so that chains grow long.
  size_t PickLive() { return OneIn(3) ? live_[random_.Bits() % live_.size()] : live_.back(); }

  size_t AddValue(const Array& example, Role role) {
    values_.push_back({example, role});
    return values_.size() - 1;
  }

  size_t AddInput(Dims row_dims) {
    row_dims.insert(row_dims.begin(), 2);
    return live_.emplace_back(AddValue(RandomArray(random_, row_dims), Role::kInput));
  }

  // Positive, and either static or computed from a static value.
  size_t AddConstant(const Dims& dims) {
    const size_t value = AddValue(RandomArray(random_, dims, 0.5, 2), Role::kStatic);
    if (!OneIn(3)) return value;
    AddNode(UnaryLayer(weft_unary_sigmoid), {value});
    live_.pop_back();
    return values_.size() - 1;
  }

  size_t AddOptionalVector(size_t channels) {
    return OneIn(2) ? AddConstant({channels}) : AddValue({}, Role::kStatic);
  }

  void AddNode(const Layer& layer, const Indices& inputs) {
    nodes_.push_back({layer, inputs, values_.size()});
    Arrays examples;
    for (const size_t input : inputs) {
      values_[input].read = true;
      examples.push_back(values_[input].example);
    }
    for (const Array& output : Run(layer, examples))
      live_.push_back(AddValue(output, Role::kInternal));
  }

  void AddNodes(size_t x) {
    const size_t channels = DimsOf(x).back();
    switch (random_.Bits() % 13) {
      case 0:
        return AddFullyConnected(x, channels);
      case 1:
        return AddSplit(x, channels);
      case 2:
        return AddReshape(x);
      case 3:
        return AddNorm(x, channels);
      case 4:
        return AddNode(
            OneIn(2) ? SoftmaxLayer()
                     : ReduceLayer(weft_reduce_mean, DimsOf(x).size(), {-1}, WEFT_FLAG_KEEP_DIMS),
            {x});
      case 12:
        return AddRearrangement(x);
      case 5:
      case 6:
      case 7:
        return AddUnary(x);
      default:
        return AddBinary(x);
    }
  }

  // Leaves the batch axis alone.
  void AddRearrangement(size_t x) {
    const size_t rank = DimsOf(x).size();
    const size_t axis = random_.Integer(1, rank - 1);
    Dims one_axis(rank);
    one_axis[axis] = random_.Integer(1, DimsOf(x)[axis]);
    if (OneIn(2)) return AddNode(SliceLayer(kF32, Offsets(rank), one_axis), {x});
    if (OneIn(3)) return AddNode(PadLayer(kF32, one_axis, Dims(rank), 1), {x});
    if (OneIn(2)) return AddNode(ConcatenateLayer(kF32, rank, axis, 2), {x, x});
    AddNode(TransposeLayer(kF32, rank == 3 ? Dims{0, 2, 1} : Dims{0, 1}), {x});
  }

  void AddUnary(size_t x) {
    if (OneIn(8)) return AddNode(ClampLayer(-1, 2), {x});
    const auto function =
        static_cast<weft_unary_operator>(random_.Integer(0, weft_unary_relu_squared));
    // Infinities and NaN would hide what came before them.
    AddNode(UnaryLayer(function == weft_unary_exp ? weft_unary_tanh : function), {x});
  }

  void AddBinary(size_t x) {
    Dims dims = DimsOf(x);
    for (size_t& dim : dims) dim = OneIn(3) ? 1 : dim;
    if (OneIn(4)) {
      const Dims suffix(dims.begin() + random_.Integer(1, dims.size()), dims.end());
      return AddNode(BinaryLayer(OneIn(2) ? weft_binary_divide : weft_binary_add),
                     {x, AddConstant(suffix)});
    }
    const size_t y = OneIn(4) ? AddInput({dims.begin() + 1, dims.end()}) : PickPartner(x);
    const auto function =
        static_cast<weft_binary_operator>(random_.Integer(0, weft_binary_multiply));
    AddNode(BinaryLayer(function), OneIn(2) ? Indices{x, y} : Indices{y, x});
  }

  // A live value that broadcasts with x, which may be x.
  size_t PickPartner(size_t x) {
    const auto fit = [](size_t a, size_t b) { return a == b || a == 1 || b == 1; };
    Indices partners;
    for (const size_t y : live_) {
      if (std::ranges::equal(DimsOf(x), DimsOf(y), fit)) partners.push_back(y);
    }
    return partners[random_.Bits() % partners.size()];
  }

  void AddFullyConnected(size_t x, size_t depth) {
    for (size_t count = OneIn(8) ? 10 : random_.Integer(1, 3); count > 0; --count) {
      const Format& format = Formats()[random_.Bits() % Formats().size()];
      const weft_datatype type = depth % format.row_multiple() == 0 ? format.datatype : kF32;
      const size_t columns = OneIn(2) ? 32 : random_.Integer(1, 70);
      AddNode(FullyConnectedLayer(type, random_.Weights(type, columns, depth), depth,
                                  {OneIn(4) ? WEFT_FLAG_PRECISE : 0, -3, OneIn(2) ? 3 : INFINITY}),
              {x, AddOptionalVector(columns)});
    }
  }

  void AddSplit(size_t x, size_t channels) {
    const size_t parts = DivisorOf(channels);
    const Dims equal(parts, channels / parts);
    AddNode(SplitLayer(kF32, parts == 1 && channels > 1 ? Dims{1, channels - 1} : equal), {x});
  }

  void AddReshape(size_t x) {
    const size_t size = values_[x].example.size() / DimsOf(x)[0];
    const size_t outer = DivisorOf(size);
    AddNode(ReshapeLayer(kF32, outer == 1 ? Dims{size} : Dims{outer, size / outer}), {x});
  }

  void AddNorm(size_t x, size_t channels) {
    const auto norm = static_cast<weft_norm>(random_.Integer(0, weft_norm_l2));
    const Layer layer = NormLayer(norm, DivisorOf(channels), true, true);
    AddNode(layer, {x, AddOptionalVector(channels), AddOptionalVector(channels)});
  }

  Random& random_;
  std::vector<Value> values_;
  Indices live_;
  std::vector<Node> nodes_;
};

using GraphTest = TierTest;

TEST_F(GraphTest, RandomGraphsEqualTheirOperatorsRunInTurn) {
  ForEachSeed(100, [](Random& random) {
    const RandomGraph graph(random);
    GraphBuilder builder;
    graph.Define(builder);
    GraphRunner fused(builder, Pool(random.Integer(1, 3)));
    GraphRunner unfused(builder, Pool(random.Integer(1, 3)), WEFT_FLAG_NO_FUSION);
    for (const size_t batch :
         {random.Integer(0, 3), random.Integer(30, 90), random.Integer(1, 9)}) {
      const Arrays inputs = graph.DrawInputs(batch);
      const Arrays expected = graph.RunOperators(inputs);
      for (GraphRunner* runner : {&fused, &unfused}) {
        runner->Reshape(inputs);
        EXPECT_TRUE(Identical(runner->Invoke(inputs), expected))
            << (runner == &fused ? "fused" : "unfused") << ", batch of " << batch;
      }
    }
  });
}

TEST_F(GraphTest, FusedChainsRoundEachF16Value) {
  ForEachSeed(30, [](Random& random) {
    const auto draw_type = [&] { return random.Bits() % 2 == 0 ? kF16 : kF32; };
    const Dims dims = {random.Integer(1, 5), random.Integer(1, 1500)};
    const Arrays inputs = {RandomArray(random, dims, -1, 1, draw_type()),
                           RandomArray(random, {dims[0], 1}, -1, 1, draw_type())};
    GraphBuilder graph;
    const Ids ids = {graph.Input(inputs[0]), graph.Input(inputs[1])};
    const Layer layers[] = {UnaryLayer(weft_unary_sine), ClampLayer(-0.5, 0.75),
                            BinaryLayer(weft_binary_add), BinaryLayer(weft_binary_multiply)};
    uint32_t value = ids[0];
    for (size_t left = random.Integer(2, 14); left-- > 0;) {
      Layer layer = layers[random.Bits() % std::size(layers)];
      layer.type = draw_type();
      const Ids operands = {value, random.Bits() % 4 == 0 ? value : ids[random.Bits() % 2]};
      value = (left > 0 ? graph.AddInternal(layer, operands) : graph.AddOutput(layer, operands))[0];
    }
    EXPECT_TRUE(Identical(GraphRunner(graph, Pool(2)).Invoke(inputs),
                          GraphRunner(graph, nullptr, WEFT_FLAG_NO_FUSION).Invoke(inputs)));
  });
}

}  // namespace
}  // namespace weft
