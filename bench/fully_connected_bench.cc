// Every weight format, activation quantization included, as an operator and as a node. With few
// rows the weights are many times the size of the cache, as they are in a model.
#include <algorithm>
#include <cmath>
#include <string>

#include "bench/support.h"
#include "weft.hpp"

namespace weft::bench {
namespace {

struct Layer {
  size_t rows;
  size_t inputs;
  size_t outputs;
  std::vector<float> input = Gaussians(rows * inputs);
  std::vector<float> output = std::vector<float>(rows * outputs);
};

Runner AsOperator(Layer& layer, const Weights& weights) {
  auto op = CreateOwned<Operator>(weft_create_fully_connected, weft_datatype_fp32, layer.inputs,
                                  layer.outputs, weights.get(), nullptr, -INFINITY, INFINITY, 0);
  Check(weft_reshape_fully_connected(op.get(), layer.rows, Pool()));
  Check(weft_setup_fully_connected(op.get(), layer.input.data(), layer.output.data()));
  return RunnerOf(std::move(op));
}

Runner AsNode(Layer& layer, const Weights& weights) {
  cpp::Subgraph graph;
  const cpp::Value input = graph.Input({layer.rows, layer.inputs});
  const cpp::Value output = graph.Output(Linear(input, weights));
  const auto runtime = std::make_shared<cpp::Runtime>(graph, Pool());
  runtime->Setup({input.Bind(layer.input.data()), output.Bind(layer.output.data())});
  return [runtime] { runtime->Invoke(); };
}

// A few rows over and over, since encoding all would take longer than the timing.
std::vector<std::byte> Encode(weft_datatype type, const Layer& layer, size_t row_bytes) {
  constexpr size_t kDistinctRows = 16;
  std::vector<std::byte> matrix(layer.outputs * row_bytes);
  Check(weft_convert_values(weft_datatype_fp32, type, kDistinctRows * layer.inputs,
                            Gaussians(kDistinctRows * layer.inputs).data(), matrix.data(), Pool()));
  for (size_t row = kDistinctRows; row < layer.outputs; ++row) {
    std::copy_n(&matrix[row % kDistinctRows * row_bytes], row_bytes, &matrix[row * row_bytes]);
  }
  return matrix;
}

void FullyConnected(benchmark::State& state, weft_datatype type,
                    Runner (*set_up)(Layer&, const Weights&)) {
  constexpr size_t kUncachedBytes = size_t{400} << 20;
  const auto size = [&](size_t index) -> size_t { return state.range(index); };
  Layer layer = {size(0), size(1), size(2)};
  size_t block_values = 0;
  size_t block_bytes = 0;
  Check(weft_get_datatype_block(type, &block_values, &block_bytes));
  if (layer.inputs % block_values != 0) return state.SkipWithError("no whole number of blocks");
  const std::vector<std::byte> matrix =
      Encode(type, layer, layer.inputs / block_values * block_bytes);

  std::vector<Runner> copies(layer.rows <= 32 ? kUncachedBytes / matrix.size() + 1 : 1);
  for (Runner& copy : copies) {
    copy = set_up(layer, CreateOwned<Weights>(weft_pack_weights, type, type, layer.outputs,
                                              layer.inputs, matrix.data(), 0, Pool()));
  }
  Time(state, copies, 2 * layer.rows * layer.inputs * layer.outputs, matrix.size());
}

void AddShapes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"M", "K", "N"})->UseRealTime();
  benchmark->ArgsProduct({{1, 2, 4, 8, 16, 32, 512}, {2048}, {8192}})->Args({512, 8192, 2048});
  for (const int64_t width : {576, 960, 2880}) {
    benchmark->ArgsProduct({{1, 3, 17, 100, 1000}, {width}, {width}});
  }
}

[[maybe_unused]] const bool kRegistered = [] {
  std::vector types = {weft_datatype_fp32, weft_datatype_fp16, weft_datatype_bf16};
  types.insert(types.end(), std::begin(kBlockTypes), std::end(kBlockTypes));
  for (const weft_datatype type : types) {
    const std::string name = std::string("FullyConnected/") + weft_get_datatype_name(type);
    benchmark::RegisterBenchmark((name + "/operator").c_str(), FullyConnected, type, AsOperator)
        ->Apply(AddShapes);
    benchmark::RegisterBenchmark((name + "/node").c_str(), FullyConnected, type, AsNode)
        ->Apply(AddShapes);
  }
  return true;
}();

}  // namespace
}  // namespace weft::bench
