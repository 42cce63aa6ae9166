// Every weight format, activation quantization included. With few rows the weights are many times
// the size of the cache, as they are in a model.
#include <cmath>
#include <string>

#include "bench/support.h"

namespace weft::bench {
namespace {

void FullyConnected(benchmark::State& state, weft_datatype type) {
  constexpr size_t kUncachedBytes = size_t{400} << 20;
  const size_t rows = state.range(0);
  const size_t inputs = state.range(1);
  const size_t outputs = state.range(2);
  size_t block_values = 0;
  size_t block_bytes = 0;
  Check(weft_get_datatype_block(type, &block_values, &block_bytes));
  if (inputs % block_values != 0) return state.SkipWithError("no whole number of blocks");
  std::vector<std::byte> encoded(outputs * inputs / block_values * block_bytes);
  Check(weft_convert_values(weft_datatype_fp32, type, outputs * inputs,
                            Gaussians(outputs * inputs).data(), encoded.data(), Pool()));

  const std::vector<float> input = Gaussians(rows * inputs);
  std::vector<float> output(rows * outputs);
  std::vector<Operator> copies(rows <= 32 ? kUncachedBytes / encoded.size() + 1 : 1);
  for (Operator& copy : copies) {
    weft_weights_t weights = nullptr;
    weft_operator_t op = nullptr;
    Check(weft_pack_weights(type, type, outputs, inputs, encoded.data(), 0, Pool(), &weights));
    Check(weft_create_fully_connected(weft_datatype_fp32, inputs, outputs, weights, nullptr,
                                      -INFINITY, INFINITY, 0, &op));
    copy.reset(op);
    Check(weft_release_weights(weights));
    Check(weft_reshape_fully_connected(op, rows, Pool()));
    Check(weft_setup_fully_connected(op, input.data(), output.data()));
  }
  Time(state, copies, 2 * rows * inputs * outputs, encoded.size());
}

[[maybe_unused]] const bool kRegistered = [] {
  std::vector types = {weft_datatype_fp32, weft_datatype_fp16, weft_datatype_bf16};
  types.insert(types.end(), std::begin(kBlockTypes), std::end(kBlockTypes));
  for (const weft_datatype type : types) {
    const std::string name = std::string("FullyConnected/") + weft_get_datatype_name(type);
    benchmark::RegisterBenchmark(name.c_str(), FullyConnected, type)
        ->ArgNames({"M", "K", "N"})
        ->ArgsProduct({{1, 2, 4, 8, 16, 32, 512}, {2048}, {8192}})
        ->Args({512, 8192, 2048})
        ->Args({512, 768, 768})
        ->UseRealTime();
  }
  return true;
}();

}  // namespace
}  // namespace weft::bench
