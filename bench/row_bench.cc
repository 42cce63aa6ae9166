// The operators that are bound by memory, on rows of 4096 channels.
#include "bench/support.h"

namespace weft::bench {
namespace {

constexpr weft_datatype kF32 = weft_datatype_fp32;
constexpr size_t kChannels = 4096;

struct Buffers {
  size_t rows;
  std::vector<float> input = Gaussians(rows * kChannels);
  std::vector<float> output = input;
};

void TimeRows(benchmark::State& state, void (*prepare)(Buffers&, weft_operator_t&)) {
  Pool();
  Buffers buffers = {static_cast<size_t>(state.range(0))};
  weft_operator_t op = nullptr;
  prepare(buffers, op);
  std::vector<Operator> operators;
  operators.emplace_back(op);
  Time(state, operators, 0, 2 * buffers.input.size() * sizeof(float));
}

void Rope(Buffers& b, weft_operator_t& op) {
  Check(weft_create_rope(kF32, 0, &op));
  Check(weft_reshape_rope(op, 1, b.rows, 32, kChannels / 32, Pool()));
  Check(weft_setup_rope(op, b.input.data(), b.input.data(), b.output.data()));
}

void LayerNorm(Buffers& b, weft_operator_t& op) {
  Check(weft_create_norm(kF32, weft_norm_layer, 1, 1e-5F, 0, &op));
  Check(weft_reshape_norm(op, b.rows, kChannels, kChannels, kChannels, Pool()));
  Check(weft_setup_norm(op, b.input.data(), b.input.data(), b.input.data(), b.output.data()));
}

void Softmax(Buffers& b, weft_operator_t& op) {
  Check(weft_create_softmax(kF32, 0, &op));
  Check(weft_reshape_softmax(op, b.rows, kChannels, kChannels, kChannels, Pool()));
  Check(weft_setup_softmax(op, b.input.data(), b.output.data()));
}

void Silu(Buffers& b, weft_operator_t& op) {
  Check(weft_create_unary(kF32, weft_unary_silu, 0, &op));
  Check(weft_reshape_unary(op, b.rows, kChannels, kChannels, kChannels, Pool()));
  Check(weft_setup_unary(op, b.input.data(), b.output.data()));
}

void SmallAndLarge(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("rows")->Arg(1)->Arg(32)->Arg(512)->UseRealTime();
}
BENCHMARK_CAPTURE(TimeRows, rope, Rope)->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, layer_norm, LayerNorm)->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, softmax, Softmax)->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, silu, Silu)->Apply(SmallAndLarge);

}  // namespace
}  // namespace weft::bench
