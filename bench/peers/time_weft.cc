// Calls per second of one of Weft's operators. SIZE counts rows, tokens or, for NUQ, values.
#include "bench/peers/timing.h"
#include "weft.hpp"

namespace weft::bench {
namespace {

double FullyConnected(const std::string& type_name, size_t rows, pthreadpool_t pool) {
  constexpr size_t kDistinctRows = 16;  // Encoding all would take longer than the timing.
  weft_datatype type = weft_datatype_invalid;
  size_t row_bytes = 0;
  ThrowIfFailed(weft_find_weight_datatype(type_name.c_str(), &type));
  ThrowIfFailed(weft_get_row_size(type, kInputs, &row_bytes));
  std::vector<char> matrix(kOutputs * row_bytes);
  ThrowIfFailed(weft_convert_values(weft_datatype_fp32, type, kDistinctRows * kInputs,
                                    Noise(kDistinctRows * kInputs).data(), matrix.data(), pool));
  for (size_t row = kDistinctRows; row < kOutputs; ++row) {
    std::copy_n(&matrix[row % kDistinctRows * row_bytes], row_bytes, &matrix[row * row_bytes]);
  }

  const std::vector<float> input = Noise(rows * kInputs);
  std::vector<float> output(rows * kOutputs);
  std::vector<Operator> layers(LayerCount(rows, matrix.size()));
  for (Operator& layer : layers) {
    const auto weights = CreateOwned<Weights>(weft_pack_weights, type, type, kOutputs, kInputs,
                                              matrix.data(), 0, pool);
    layer = CreateOwned<Operator>(weft_create_fully_connected, weft_datatype_fp32, kInputs,
                                  kOutputs, weights.get(), nullptr, -INFINITY, INFINITY, 0);
    ThrowIfFailed(weft_reshape_fully_connected(layer.get(), rows, pool));
    ThrowIfFailed(weft_setup_fully_connected(layer.get(), input.data(), output.data()));
  }
  return static_cast<double>(layers.size()) * CallsPerSecond([&] {
           for (const Operator& layer : layers) ThrowIfFailed(weft_run_operator(layer.get(), pool));
         });
}

double Rotate(size_t tokens, pthreadpool_t pool) {
  const std::vector<float> input = Noise(tokens * kRopeHeads * kRopeChannels);
  const std::vector<float> table = Noise(tokens * kRopeChannels);
  std::vector<float> output(input.size());
  const auto rope = CreateOwned<Operator>(weft_create_rope, weft_datatype_fp32, 0);
  ThrowIfFailed(weft_reshape_rope(rope.get(), 1, tokens, kRopeHeads, kRopeChannels, pool));
  ThrowIfFailed(weft_setup_rope(rope.get(), input.data(), table.data(), output.data()));
  return CallsPerSecond([&] { ThrowIfFailed(weft_run_operator(rope.get(), pool)); });
}

double Nuq(bool decode, size_t count) {
  std::vector<float> values = Noise(count);
  std::vector<char> stream(count + WEFT_NUQ_GROUP_VALUES);
  const auto encode = [&] {
    ThrowIfFailed(weft_encode_nuq(count, values.data(), 1, stream.data(), 0, nullptr, nullptr));
  };
  if (!decode) return CallsPerSecond(encode);
  encode();
  return CallsPerSecond([&] {
    ThrowIfFailed(weft_decode_nuq(weft_datatype_fp32, stream.data(), 1, 0, count, values.data()));
  });
}

double Measure(const Arguments& arguments) {
  Initialize();
  const std::string& name = arguments[0];
  const size_t size = std::stoul(arguments[1]);
  const Owned<pthreadpool_t, pthreadpool_destroy> pool(
      pthreadpool_create(std::stoul(arguments[2])));
  if (name == "rope") return Rotate(size, pool.get());
  if (name == "nuq_encode" || name == "nuq_decode") return Nuq(name == "nuq_decode", size);
  return FullyConnected(name, size, pool.get());
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::PrintRate(
      argc, argv, 3, "WEIGHT_TYPE|rope|nuq_encode|nuq_decode SIZE THREADS", weft::bench::Measure);
}
