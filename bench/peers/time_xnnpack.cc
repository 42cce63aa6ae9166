// Calls per second of one of XNNPACK's operators, named after the nearest of Weft's types: q4_0 has
// blocks of 32, and q8_0 a scale for each channel. Debian's xnnpack.h is too old to declare these
// functions, so each argument here has exactly the type of its parameter.
#include <array>
#include <cmath>
#include <cstdint>

#include "bench/peers/timing.h"

namespace weft::bench {
namespace {

enum Datatype { kF32 = 1, kChannelInt8 = 6, kDynamicInt8 = 9, kBlockInt4 = 12 };
constexpr uint32_t kInputId = 0;
constexpr uint32_t kOutputId = 1;
constexpr uint32_t kNoId = UINT32_MAX;
constexpr uint32_t kNoFlags = 0;
constexpr uint32_t kInputFlag = 1;
constexpr uint32_t kOutputFlag = 2;
constexpr size_t kRank = 2;
constexpr size_t kBlock = 32;
constexpr size_t kPadding = 32;  // XNNPACK may read past the end of a buffer.

struct ExternalValue {
  uint32_t id;
  const void* data;
};

class Xnnpack {
 public:
  Xnnpack(const std::string& path, size_t threads)
      : library_(path), pool_(library_.Find<void*(size_t)>("pthreadpool_create")(threads)) {
    Call("xnn_initialize", nullptr);
  }

  double FullyConnected(const std::string& type, size_t rows) const {
    const size_t bits = type == "f32" ? 32 : type == "q8_0" ? 8 : type == "q4_0" ? 4 : 0;
    if (bits == 0) throw std::runtime_error("XNNPACK has nothing like " + type);
    const size_t bytes = kOutputs * kInputs * bits / 8;
    const std::vector<float> weights = Noise(bytes / sizeof(float) + kPadding);
    const std::vector<float> input = Noise(rows * kInputs + kPadding);
    std::vector<float> output(rows * kOutputs + kPadding);
    const std::array<ExternalValue, 2> buffers = {
        {{kInputId, input.data()}, {kOutputId, output.data()}}};

    std::vector<void*> layers(LayerCount(rows, bytes));
    for (void*& runtime : layers) {
      Call("xnn_create_runtime_v2", DefineLayer(bits, rows, weights.data()), pool_, kNoFlags,
           &runtime);
      Call("xnn_reshape_runtime", runtime);
      Call("xnn_setup_runtime_v2", runtime, buffers.size(), buffers.data());
    }
    return static_cast<double>(layers.size()) * CallsPerSecond([&] {
             for (void* runtime : layers) Call("xnn_invoke_runtime", runtime);
           });
  }

  double Rotate(size_t tokens) const {
    const std::vector<float> input = Noise(tokens * kRopeHeads * kRopeChannels + kPadding);
    const std::vector<float> table = Noise(tokens * kRopeChannels + kPadding);
    std::vector<float> output(input.size());
    void* rope = nullptr;
    Call("xnn_create_rope_nthc_f32", kNoFlags, &rope);
    Call("xnn_reshape_rope_nthc_f32", rope, size_t{1}, tokens, kRopeHeads, kRopeChannels, pool_);
    Call("xnn_setup_rope_nthc_f32", rope, input.data(), table.data(), output.data());
    Call("xnn_run_operator", rope, pool_);
    const auto run = library_.Find<int(void*, void*)>("xnn_run_operator");
    return CallsPerSecond([&] { run(rope, pool_); });
  }

 private:
  template <class... Parameters>
  void Call(const char* name, Parameters... arguments) const {
    const int status = library_.Find<int(Parameters...)>(name)(arguments...);
    if (status == 0) return;
    throw std::runtime_error(std::string(name) + " returned " + std::to_string(status));
  }

  // Calls a function whose last parameter receives a value's id.
  uint32_t Define(const char* name, auto... arguments) const {
    uint32_t id = kNoId;
    Call(name, arguments..., &id);
    return id;
  }

  uint32_t DefineWeights(void* graph, size_t bits, const void* data) const {
    const std::array<size_t, kRank> dims = {kOutputs, kInputs};
    const size_t channel_axis = 0;
    if (bits == 4) {
      const int32_t zero_point = 8;
      return Define("xnn_define_blockwise_quantized_tensor_value", graph, kBlockInt4, zero_point,
                    block_scales_.data(), kRank, channel_axis, kBlock, dims.data(), data, kNoId,
                    kNoFlags);
    }
    if (bits == 8) {
      return Define("xnn_define_channelwise_quantized_tensor_value", graph, kChannelInt8,
                    channel_scales_.data(), kRank, channel_axis, dims.data(), data, kNoId,
                    kNoFlags);
    }
    return Define("xnn_define_tensor_value", graph, kF32, kRank, dims.data(), data, kNoId,
                  kNoFlags);
  }

  // A subgraph, so that XNNPACK chooses how to quantize the activations.
  void* DefineLayer(size_t bits, size_t rows, const void* weights) const {
    const std::array<size_t, kRank> input_dims = {rows, kInputs};
    const std::array<size_t, kRank> output_dims = {rows, kOutputs};
    void* graph = nullptr;
    Call("xnn_create_subgraph", kOutputId + 1, kNoFlags, &graph);
    uint32_t input = Define("xnn_define_tensor_value", graph, kF32, kRank, input_dims.data(),
                            nullptr, kInputId, kInputFlag);
    Define("xnn_define_tensor_value", graph, kF32, kRank, output_dims.data(), nullptr, kOutputId,
           kOutputFlag);
    if (bits < 32) {
      input = Define("xnn_define_dynamically_quantized_tensor_value", graph, kDynamicInt8, kRank,
                     size_t{1}, input_dims.data(), kNoId, kNoFlags);
      Call("xnn_define_convert", graph, kInputId, input, kNoFlags);
    }
    Call("xnn_define_fully_connected", graph, -INFINITY, INFINITY, input,
         DefineWeights(graph, bits, weights), kNoId, kOutputId, kNoFlags);
    return graph;
  }

  static constexpr uint16_t kBfloat16One = 0x3f80;
  Library library_;
  void* pool_;
  std::vector<float> channel_scales_ = std::vector<float>(kOutputs, 1);
  std::vector<uint16_t> block_scales_ =
      std::vector<uint16_t>(kOutputs * kInputs / kBlock, kBfloat16One);
};

double Measure(const Arguments& arguments) {
  const Xnnpack xnnpack(arguments[0], std::stoul(arguments[3]));
  const size_t size = std::stoul(arguments[2]);
  return arguments[1] == "rope" ? xnnpack.Rotate(size) : xnnpack.FullyConnected(arguments[1], size);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::PrintRate(argc, argv, 4, "LIBRARY f32|q8_0|q4_0|rope SIZE THREADS",
                                weft::bench::Measure);
}
