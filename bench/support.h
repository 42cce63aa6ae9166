// What the operator benchmarks share. They use the public API alone.
#pragma once

#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "weft.hpp"

namespace weft::bench {

constexpr weft_datatype kBlockTypes[] = {
    weft_datatype_q4_0,  weft_datatype_q4_1, weft_datatype_q5_0,   weft_datatype_q5_1,
    weft_datatype_q8_0,  weft_datatype_q2_k, weft_datatype_q3_k,   weft_datatype_q4_k,
    weft_datatype_q5_k,  weft_datatype_q6_k, weft_datatype_iq4_nl, weft_datatype_iq4_xs,
    weft_datatype_mxfp4, weft_datatype_nuq};

// Exits with Weft's message unless the call succeeded.
void Check(weft_status status);

// Initializes Weft. The pool has WEFT_THREADS threads, or the default number.
pthreadpool_t Pool();

std::vector<float> Gaussians(size_t count);

struct FreeDeleter {
  void operator()(float* memory) const { std::free(memory); }
};
using FloatBuffer = std::unique_ptr<float, FreeDeleter>;

// Numbers between 0 and 1, aligned to a cache line.
FloatBuffer Positives(size_t count);

// With the arguments rows and channels: for a tiny tensor, one in the L2 cache, and a large one.
void AddRowBenchmark(const std::string& name, const std::function<void(benchmark::State&)>& run);

// Reports the amount of one iteration as a rate.
void ReportRate(benchmark::State& state, const char* name, size_t amount);

// Runs an operator or a runtime that it owns.
using Runner = std::function<void()>;
Runner RunnerOf(Operator op);

// Calls the runners in turn, one per iteration, and reports rates from the work of one call.
void Time(benchmark::State& state, const std::vector<Runner>& runners, size_t operations,
          size_t bytes);

}  // namespace weft::bench
