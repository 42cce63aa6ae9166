#include "src/microkernels/scan.h"

#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

// Row `index` of the state followed by the input.
WEFT_INLINE const float* Timeline(const ConvolutionTask& task, size_t index) {
  return index + 1 < task.taps ? task.state[index] : task.input[index + 1 - task.taps];
}

template <size_t kVectors>
WEFT_INLINE void ConvolveTile(const ConvolutionTask& task, size_t token, size_t first, auto lanes) {
  Floats sums[kVectors];
  const auto for_each = [&](const auto& body) WEFT_INLINE_LAMBDA {
    WEFT_UNROLL
    for (size_t v = 0; v < kVectors; ++v) body(sums[v], first + v * kLanes);
  };
  for_each([&](Floats& sum, size_t i) WEFT_INLINE_LAMBDA {
    sum = task.bias == nullptr ? Splat(0) : Load(task.bias + i, lanes);
  });
  for (size_t tap = 0; tap < task.taps; ++tap) {
    const float* input = Timeline(task, token + tap);
    for_each([&](Floats& sum, size_t i) WEFT_INLINE_LAMBDA {
      sum = hn::MulAdd(Load(task.filter[tap] + i, lanes), Load(input + i, lanes), sum);
    });
  }
  for_each([&](Floats& sum, size_t i)
               WEFT_INLINE_LAMBDA { Store(sum, task.output[token] + i, lanes); });
}

void Convolve(const ConvolutionTask& shared_task) {
  constexpr size_t kVectors = 8;
  const ConvolutionTask task = shared_task;  // No store can change a copy.
  const size_t tiled = task.channels - task.channels % (kVectors * kLanes);
  for (size_t token = 0; token < task.tokens; ++token) {
    for (size_t i = 0; i < tiled; i += kVectors * kLanes) {
      ConvolveTile<kVectors>(task, token, i, Whole{});
    }
    ForEachVector(task.channels - tiled, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      ConvolveTile<1>(task, token, tiled + i, lanes);
    });
  }
  for (size_t row = 0; row + 1 < task.taps; ++row) {
    std::memcpy(task.state[row], Timeline(task, task.tokens + row), task.channels * sizeof(float));
  }
}

void LinearScan(size_t tokens, size_t channels, InputRows input, InputRows gate, float* state,
                OutputRows output) {
  const float* last = state;
  for (size_t token = 0; token < tokens; last = output[token++]) {
    ForEachVector(channels, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      Store(hn::MulAdd(Load(gate[token] + i, lanes), Load(last + i, lanes),
                       Load(input[token] + i, lanes)),
            output[token] + i, lanes);
    });
  }
  std::memcpy(state, last, channels * sizeof(float));
}

}  // namespace

constexpr ScanKernels kScanKernels = {.convolve = Convolve, .linear = LinearScan};

}  // namespace weft::WEFT_TIER
