// Griffin's recurrent layer, a short convolution and a gated linear recurrence, on two sequences:
//
//   u = convolve(x);  log a = -8 softplus(lambda) sigmoid(R u)
//   h = a h + sqrt(1 - a^2) sigmoid(I u) u;  y = gelu(G x) h
#include <array>
#include <cmath>
#include <vector>
#include <weft.hpp>

#include "support.h"

namespace {

using weft::Value;

constexpr size_t kWidth = 32;
constexpr size_t kTaps = 4;
constexpr size_t kSlots = 2;
// A sequence's state is the convolution's latest inputs, then h.
constexpr size_t kHistoryFloats = (kTaps - 1) * kWidth;
using SequenceState = std::array<float, kHistoryFloats + kWidth>;

std::vector<float> Numbers(size_t count, float limit) {
  std::vector<float> values(count);
  Fill(values.data(), count, limit);
  return values;
}

Value Project(Value x) {
  const std::vector<float> matrix = Numbers(kWidth * kWidth, 0.25F);
  return Linear(x, weft::PackWeights(weft_datatype_fp32, kWidth, kWidth, matrix.data()));
}

// sqrt(1 - a^2) from log a. Weft has no expm1, which keeps this precise where a is near 1.
Value InputScale(Value log_a) {
  weft_custom_params node = {};
  node.name = "input_scale";
  node.reshape = [](void* /*context*/, const weft_tensor* inputs, weft_tensor* /*outputs*/,
                    weft_custom_plan* plan) {
    plan->tasks = inputs[0].dims[0];  // One for each token. The output has the input's shape.
    return weft_status_success;
  };
  node.run = [](void* /*context*/, const weft_tensor* inputs, const weft_tensor* outputs,
                const weft_custom_task* task) {
    const float* in = static_cast<float*>(inputs[0].data) + task->index * inputs[0].row_stride;
    float* out = static_cast<float*>(outputs[0].data) + task->index * outputs[0].row_stride;
    for (size_t i = 0; i < kWidth; ++i) out[i] = std::sqrt(-std::expm1(2 * in[i]));
  };
  return weft::Custom(node, {log_a});
}

Value RecurrentLayer(Value x, Value sequences, Value states) {
  weft::Subgraph& graph = x.graph();
  const Value filter = graph.Constant({kTaps, kWidth}, Numbers(kTaps * kWidth, 1).data());
  const Value lambda = graph.Constant(Numbers(kWidth, 1)) - 3;

  const Value u = weft::CausalConvolution({sequences, states, 0}, x, filter);
  const Value log_a = -8 * Softplus(lambda) * Sigmoid(Project(u));
  const Value update = InputScale(log_a) * Sigmoid(Project(u)) * u;
  const Value h =
      weft::LinearScan({sequences, states, kHistoryFloats * sizeof(float)}, Exp(log_a), update);
  return Gelu(Project(x)) * h;
}

void Run() {
  weft::Initialize();
  weft::Subgraph graph;
  const Value x = graph.Input({1, kWidth});
  const Value sequences = graph.Input({kSlots}, weft_datatype_sequence);
  const Value states = graph.Input({kSlots}, weft_datatype_pointer);
  const Value y = graph.Output(RecurrentLayer(x, sequences, states));
  weft::Runtime runtime(graph);

  std::array<SequenceState, kSlots> memory = {};
  const std::array<void*, kSlots> table = {memory[0].data(), memory[1].data()};
  // Two prompts of different lengths, then a token for each, then one for the second alone.
  for (const auto& [first, second] : {std::pair{3U, 5U}, {1, 1}, {0, 1}}) {
    const std::array<weft_sequence, kSlots> batch = {{{0, 0, first}, {1, 0, second}}};
    const size_t tokens = first + second;
    const std::vector<float> input = Numbers(tokens * kWidth, 1);
    std::vector<float> output(input.size());
    runtime.Reshape({{x, {tokens, kWidth}}});
    runtime.Setup({x.Bind(input.data()), sequences.Bind(batch.data()), states.Bind(table.data()),
                   y.Bind(output.data())});
    runtime.Invoke();
    PrintRows(output.data(), tokens, kWidth);
  }
}

}  // namespace

int main() {
  try {
    Run();
  } catch (const weft::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
