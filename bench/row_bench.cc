// The operators that are bound by memory, on rows of 4096 channels.
#include "bench/support.h"

namespace weft::bench {
namespace {

constexpr weft_datatype kF32 = weft_datatype_fp32;
constexpr size_t kChannels = 4096;
constexpr size_t kHeads = 32;
constexpr size_t kHeadSize = kChannels / kHeads;

struct Buffers {
  size_t rows;
  std::vector<float> input = Gaussians(rows * kChannels);
  std::vector<float> output = input;
  size_t element_bytes = sizeof(float);
};

void TimeRows(benchmark::State& state, void (*prepare)(Buffers&, weft_operator_t&)) {
  Pool();
  Buffers buffers = {static_cast<size_t>(state.range(0))};
  weft_operator_t op = nullptr;
  prepare(buffers, op);
  std::vector<Operator> operators;
  operators.emplace_back(op);
  Time(state, operators, 0, 2 * buffers.input.size() * buffers.element_bytes);
}

template <weft_datatype kType>
void Rope(Buffers& b, weft_operator_t& op) {
  size_t block_values = 0;
  Check(weft_get_datatype_block(kType, &block_values, &b.element_bytes));
  Check(weft_convert_values(kF32, kType, b.output.size(), b.output.data(), b.input.data(), Pool()));
  Check(weft_create_rope(kType, 0, &op));
  Check(weft_reshape_rope(op, 1, b.rows, kHeads, kHeadSize, Pool()));
  Check(weft_setup_rope(op, b.input.data(), b.input.data(), b.output.data()));
}

// In place, and with no value heads, so that every channel is read and written once.
template <uint32_t kFlags>
void ComputedRope(Buffers& b, weft_operator_t& op) {
  double frequencies[kHeadSize / 2];
  Check(weft_compute_rope_frequencies(kHeadSize, 150000, nullptr, frequencies));
  const weft_computed_rope_params params = {kHeads, 0, kHeadSize, kHeadSize, frequencies, 1};
  Check(weft_create_computed_rope(kF32, &params, kFlags, &op));
  Check(weft_reshape_computed_rope(op, b.rows, Pool()));
  Check(weft_setup_computed_rope(op, 4096, b.output.data(), b.output.data()));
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
BENCHMARK_CAPTURE(TimeRows, rope, Rope<kF32>)->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, rope_f16, Rope<weft_datatype_fp16>)->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, computed_rope, ComputedRope<0>)->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, computed_rope_interleaved, ComputedRope<WEFT_FLAG_ROPE_INTERLEAVED>)
    ->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, layer_norm, LayerNorm)->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, softmax, Softmax)->Apply(SmallAndLarge);
BENCHMARK_CAPTURE(TimeRows, silu, Silu)->Apply(SmallAndLarge);

}  // namespace
}  // namespace weft::bench
