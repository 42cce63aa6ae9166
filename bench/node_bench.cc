// The operators without weights, each as a runtime of one node, on an input [rows, channels].
#include <cstring>
#include <functional>
#include <string>

#include "bench/support.h"
#include "weft.hpp"

namespace weft::bench {
namespace {

using cpp::Dims;
using cpp::Value;

constexpr weft_datatype kF32 = weft_datatype_fp32;
constexpr weft_datatype kF16 = weft_datatype_fp16;
constexpr size_t kHeadSize = 128;

size_t CountElements(const Dims& dims) {
  size_t count = 1;
  for (const size_t dim : dims) count *= dim;
  return count;
}

// A graph, and buffers for its external values.
class Bench {
 public:
  explicit Bench(benchmark::State& state)
      : rows(state.range(0)), channels(state.range(1)), state_(state) {}

  // Holds positive numbers, as `encoding` if there is one.
  Value Input(const Dims& dims, weft_datatype type = kF32,
              weft_datatype encoding = weft_datatype_invalid) {
    const size_t count = CountElements(dims);
    Dims stored = dims;
    if (encoding != weft_datatype_invalid)
      Check(weft_get_row_size(encoding, dims.back(), &stored.back()));
    const Value input = graph.Input(stored, type);
    Check(weft_convert_values(kF32, encoding != weft_datatype_invalid ? encoding : type, count,
                              Positives(count).get(), Bind(input, count), Pool()));
    return input;
  }
  Value Input(weft_datatype type = kF32) { return Input({rows, channels}, type); }
  Value Heads(weft_datatype type = kF32) {
    return Input({rows, channels / kHeadSize, kHeadSize}, type);
  }

  template <class T>
  Value List(weft_datatype type, const std::vector<T>& values) {
    const Value list = graph.Input({values.size()}, type);
    std::memcpy(Bind(list, values.size() * sizeof(T)), values.data(), values.size() * sizeof(T));
    return list;
  }

  // The rows, as one sequence or as one for each.
  cpp::State State(size_t sequences) {
    std::vector<weft_sequence> list;
    std::vector<float*> slots;
    for (uint32_t i = 0; i < sequences; ++i) {
      list.push_back({i, 0, static_cast<uint32_t>(rows / sequences)});
      slots.push_back(buffers_.emplace_back(Positives(3 * channels)).get());
    }
    return {List(weft_datatype_sequence, list), List(weft_datatype_pointer, slots)};
  }

  Value Output(Value value) {
    Bind(graph.Output(value), CountElements(value.dims()));
    return value;
  }

  void Time(uint32_t flags = 0) {
    const cpp::Runtime runtime(graph, Pool(), flags);
    Check(weft_setup_runtime(runtime.get(), bindings_.size(), bindings_.data()));
    Check(weft_invoke_runtime(runtime.get()));  // Touches the scratch for the first time.
    for ([[maybe_unused]] auto iteration : state_) Check(weft_invoke_runtime(runtime.get()));
  }

  const size_t rows;
  const size_t channels;
  cpp::Subgraph graph;

 private:
  void* Bind(Value value, size_t floats) {
    return bindings_.emplace_back(value.Bind(buffers_.emplace_back(Positives(floats)).get())).data;
  }

  benchmark::State& state_;
  std::vector<FloatBuffer> buffers_;
  std::vector<weft_external_value> bindings_;
};

// `define` returns the output, if there is one.
void Add(const std::string& name, const std::function<Value(Bench&)>& define) {
  AddRowBenchmark("Node/" + name, [=](benchmark::State& state) {
    Bench bench(state);
    if (const Value output = define(bench)) bench.Output(output);
    bench.Time();
  });
}

void AddElementwise() {
  int number = 0;
  for (const char* name : {"negate", "square", "exp", "tanh", "sigmoid", "silu", "gelu_tanh",
                           "relu", "relu_squared", "abs", "square_root", "reciprocal_square_root",
                           "log", "sine", "cosine", "gelu", "softplus"}) {
    const auto function = static_cast<weft_unary_operator>(number++);
    Add(name, [=](Bench& b) { return Apply(function, b.Input()); });
  }
  number = 0;
  for (const char* name : {"add", "subtract", "multiply", "divide", "minimum", "maximum",
                           "squared_difference", "pow"}) {
    const auto function = static_cast<weft_binary_operator>(number++);
    Add(name, [=](Bench& b) { return Apply(function, b.Input(), b.Input()); });
  }
  Add("clamp", [](Bench& b) { return Clamp(b.Input(), 0.5F, 1); });
  Add("add_f16", [](Bench& b) { return b.Input(kF16) + b.Input(kF16); });
  Add("interpolate", [](Bench& b) {
    const Value x = b.Input();
    return x + (b.Input() - x) * b.Input({b.channels});
  });
}

void AddShapes() {
  Add("transpose", [](Bench& b) {
    return Transpose(b.Input({b.rows * 16, b.channels / 16}), {1, 0});
  });
  Add("transpose_heads", [](Bench& b) { return Transpose(b.Heads(), {1, 0, 2}); });
  Add("slice", [](Bench& b) { return Slice(b.Input(), {{0, 0}, {8, 0}}); });
  Add("pad", [](Bench& b) { return Pad(b.Input(), {{0, 0}, {8, 8}}); });
  Add("concatenate", [](Bench& b) {
    const Dims half = {b.rows, b.channels / 2};
    return cpp::Concatenate({b.Input(half), b.Input(half)});
  });
  Add("gather", [](Bench& b) {
    std::vector<int32_t> indices;
    for (size_t i = 0; i < b.rows; ++i) indices.push_back(static_cast<int32_t>(i * 101 % b.rows));
    return Gather(b.Input(), b.List(weft_datatype_int32, indices));
  });
}

void AddConversions() {
  for (const weft_datatype type : {kF16, weft_datatype_bf16}) {
    const std::string name = weft_get_datatype_name(type);
    Add("convert_to_" + name, [=](Bench& b) { return Convert(b.Input(), type); });
    Add("convert_from_" + name, [=](Bench& b) { return Convert(b.Input(type), kF32); });
  }
  for (const weft_datatype type : kBlockTypes) {
    const std::string name = weft_get_datatype_name(type);
    Add("quantize_" + name, [=](Bench& b) {
      return b.graph.Node(weft_datatype_uint8, 0, weft_define_quantize, type, b.Input());
    });
    Add("dequantize_" + name, [=](Bench& b) {
      return b.graph.Node(kF32, 0, weft_define_dequantize, type, b.channels,
                          b.Input({b.rows, b.channels}, weft_datatype_uint8, type));
    });
  }
}

void AddReductions() {
  int number = 0;
  for (const std::string name : {"sum", "mean", "max", "argmax"}) {
    const auto function = static_cast<weft_reduce_operator>(number++);
    Add(name, [=](Bench& b) { return Reduce(function, b.Input(), {1}); });
    Add("column_" + name, [=](Bench& b) { return Reduce(function, b.Input(), {0}); });
  }
  Add("top_8", [](Bench& b) { return TopK(b.Input(), 8).second; });
  Add("softmax", [](Bench& b) { return Softmax(b.Input()); });
  Add("softmax_f16", [](Bench& b) { return Softmax(b.Input(kF16)); });
  const auto add_norm = [](const char* name, weft_norm norm, size_t group_size) {
    Add(name, [=](Bench& b) {
      return Normalize(norm, b.Input(), 1e-5F, b.Input({b.channels}),
                       norm == weft_norm_layer ? b.Input({b.channels}) : Value(),
                       group_size == 0 ? 1 : b.channels / group_size);
    });
  };
  add_norm("layer_norm", weft_norm_layer, 0);
  add_norm("rms_norm", weft_norm_rms, 0);
  add_norm("group_norm", weft_norm_layer, 64);
}

void AddRopes(const std::string& suffix, uint32_t flags) {
  for (const weft_datatype type : {kF32, kF16}) {
    Add("rope_" + (weft_get_datatype_name(type) + suffix), [=](Bench& b) {
      return Rope(b.Heads(type), b.Input({b.rows, kHeadSize}, type), flags);
    });
  }
  Add("computed_rope" + suffix, [=](Bench& b) {
    double frequencies[kHeadSize / 2];
    Check(weft_compute_rope_frequencies(kHeadSize, 150000, nullptr, frequencies));
    const weft_computed_rope_params params = {
        b.channels / kHeadSize, 0, kHeadSize, kHeadSize, frequencies, 1};
    return b.graph.Node(kF32, flags, weft_define_computed_rope, &params, b.Input(),
                        b.List<int32_t>(weft_datatype_int32, {4096}));
  });
}

void AddStateful() {
  Add("state_read", [](Bench& b) { return ReadState(b.State(b.rows), b.channels); });
  Add("state_write", [](Bench& b) {
    WriteState(b.State(b.rows), b.Input());
    return Value();
  });
  Add("token_shift", [](Bench& b) { return TokenShift(b.State(1), b.Input()); });
  Add("causal_convolution", [](Bench& b) {
    return CausalConvolution(b.State(1), b.Input(), b.Input({4, b.channels}));
  });
  Add("linear_scan", [](Bench& b) { return LinearScan(b.State(1), b.Input(), b.Input()); });
}

// Copies its input.
Value CustomCopy(Bench& b) {
  const weft_custom_params params = {
      .reshape = [](void*, const weft_tensor*, weft_tensor*,
                    weft_custom_plan*) { return weft_status_success; },
      .run =
          [](void*, const weft_tensor* in, const weft_tensor* out, const weft_custom_task*) {
            std::memcpy(out->data, in->data, in->dims[0] * in->dims[1] * sizeof(float));
          }};
  return Custom(params, std::vector{b.Input()});
}

[[maybe_unused]] const bool kRegistered = [] {
  AddElementwise();
  AddShapes();
  AddConversions();
  AddReductions();
  AddRopes("", 0);
  AddRopes("_interleaved", WEFT_FLAG_ROPE_INTERLEAVED);
  AddStateful();
  Add("custom", CustomCopy);
  return true;
}();

// `batch` products of [rows, channels] and [channels, columns].
void BatchMatrixMultiply(benchmark::State& state, uint32_t flags) {
  Pool();
  Bench b(state);
  const size_t columns = state.range(2);
  const size_t batch = state.range(3);
  b.Output(MatMul(
      b.Input({batch, b.rows, b.channels}),
      b.Input(flags != 0 ? Dims{batch, columns, b.channels} : Dims{batch, b.channels, columns}),
      flags));
  b.Time();
  ReportRate(state, "ops", 2 * batch * b.rows * b.channels * columns);
}

void MatrixShapes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"M", "K", "N", "batch"})->UseRealTime();
  benchmark->Args({16, 16, 16, 1})
      ->Args({1, 64, 512, 12})
      ->Args({512, 64, 512, 12})
      ->Args({512, 768, 768, 1});
}
BENCHMARK_CAPTURE(BatchMatrixMultiply, plain, 0)->Apply(MatrixShapes);
BENCHMARK_CAPTURE(BatchMatrixMultiply, transposed, WEFT_FLAG_TRANSPOSE_B)->Apply(MatrixShapes);

// The cost of a runtime itself.
void TenNodes(benchmark::State& state, uint32_t flags) {
  Pool();
  Bench b(state);
  const cpp::Weights weights =
      cpp::PackWeights(kF32, b.channels, b.channels, Positives(b.channels * b.channels).get());
  const Value x = b.Input();
  const Value h = Linear(Normalize(weft_norm_rms, x, 1e-5F), weights);
  b.Output(Softmax(Tanh(x + Clamp(Silu(h) * h, -4, 4) * 0.5F) - x));
  b.Time(flags);
}

void TinyShapes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"rows", "channels"})->Args({1, 16})->Args({2, 13})->UseRealTime();
}
BENCHMARK_CAPTURE(TenNodes, fused, 0)->Apply(TinyShapes);
BENCHMARK_CAPTURE(TenNodes, unfused, WEFT_FLAG_NO_FUSION)->Apply(TinyShapes);

}  // namespace
}  // namespace weft::bench
