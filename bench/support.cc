#include "bench/support.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>

namespace weft::bench {

void Check(weft_status status) {
  if (status == weft_status_success) return;
  std::fprintf(stderr, "%s\n", weft_last_error());
  std::exit(1);
}

pthreadpool_t Pool() {
  static pthreadpool_t pool = [] {
    Check(weft_initialize(nullptr));
    const char* threads = std::getenv("WEFT_THREADS");
    return pthreadpool_create(threads != nullptr ? std::stoul(threads)
                                                 : weft_get_default_thread_count());
  }();
  return pool;
}

std::vector<float> Gaussians(size_t count) {
  constexpr size_t kDistinct = 100003;  // Drawing more would take longer than the benchmark.
  std::mt19937 engine(count);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) {
    values[i] = i < kDistinct ? normal(engine) : values[i - kDistinct];
  }
  return values;
}

FloatBuffer Positives(size_t count) {
  constexpr size_t kLine = 64;
  FloatBuffer buffer(
      static_cast<float*>(std::aligned_alloc(kLine, (count * sizeof(float) / kLine + 1) * kLine)));
  std::minstd_rand engine;
  std::generate_n(buffer.get(), count,
                  [&] { return static_cast<float>(engine() % 9973 + 1) / 10000; });
  return buffer;
}

void AddRowBenchmark(const std::string& name, const std::function<void(benchmark::State&)>& run) {
  benchmark::RegisterBenchmark(name.c_str(),
                               [=](benchmark::State& state) {
                                 Pool();
                                 run(state);
                               })
      ->ArgNames({"rows", "channels"})
      ->Args({1, 256})
      ->Args({8, 4096})
      ->Args({512, 4096})
      ->UseRealTime();
}

void ReportRate(benchmark::State& state, const char* name, size_t amount) {
  if (amount == 0) return;
  state.counters[name] = {static_cast<double>(amount),
                          benchmark::Counter::kIsIterationInvariantRate};
}

Runner RunnerOf(Operator op) {
  return [shared = std::shared_ptr<weft_operator>(std::move(op))] {
    Check(weft_run_operator(shared.get(), Pool()));
  };
}

void Time(benchmark::State& state, const std::vector<Runner>& runners, size_t operations,
          size_t bytes) {
  size_t next = 0;
  for ([[maybe_unused]] auto iteration : state) runners[next++ % runners.size()]();
  ReportRate(state, "ops", operations);
  ReportRate(state, "bytes", bytes);
}

}  // namespace weft::bench
