// NUQ streams on one thread, in the cache. Items are weights.
#include "bench/support.h"

namespace weft::bench {
namespace {

struct Stream {
  explicit Stream(size_t count) : values(Gaussians(count)) {
    Pool();  // Initializes Weft.
    size_t size = 0;
    Check(weft_get_nuq_stream_size(count, &size));
    bytes.resize(size);
    Check(weft_compute_nuq_scale(count, values.data(), &scale));
    Check(Encode());
  }

  weft_status Encode() {
    return weft_encode_nuq(values.size(), values.data(), scale, bytes.data(), 0, nullptr, nullptr);
  }

  std::vector<float> values;
  std::vector<std::byte> bytes;
  float scale = 1;
};

void TimeCalls(benchmark::State& state, const auto& call) {
  Stream stream(state.range(0));
  for ([[maybe_unused]] auto iteration : state) Check(call(stream));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void NuqEncode(benchmark::State& state) {
  TimeCalls(state, [](Stream& stream) { return stream.Encode(); });
}
BENCHMARK(NuqEncode)->Arg(65536);

void NuqDecode(benchmark::State& state, weft_datatype type) {
  TimeCalls(state, [=](Stream& stream) {
    return weft_decode_nuq(type, stream.bytes.data(), stream.scale, 0, stream.values.size(),
                           stream.values.data());
  });
}
BENCHMARK_CAPTURE(NuqDecode, f32, weft_datatype_fp32)->Arg(4096)->Arg(65536);
BENCHMARK_CAPTURE(NuqDecode, bf16, weft_datatype_bf16)->Arg(4096)->Arg(65536);

void NuqDot(benchmark::State& state, weft_datatype type) {
  const size_t count = state.range(0);
  std::vector<float> vector(count);
  Check(weft_convert_values(weft_datatype_fp32, type, count, Gaussians(count).data(), vector.data(),
                            Pool()));
  TimeCalls(state, [&](const Stream& stream) {
    float dot = 0;
    return weft_dot_nuq(type, stream.bytes.data(), stream.scale, 0, count, vector.data(), &dot);
  });
}
BENCHMARK_CAPTURE(NuqDot, f32, weft_datatype_fp32)->Arg(4096)->Arg(65536);
BENCHMARK_CAPTURE(NuqDot, bf16, weft_datatype_bf16)->Arg(4096)->Arg(65536);

}  // namespace
}  // namespace weft::bench
