// A context behind rwkv.h.
#pragma once

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "rwkv.h"
#include "src/base/error.h"
#include "test/files/paths.h"
#include "weft.hpp"

namespace weft::test {

using OwnedContext = Owned<rwkv_context*, rwkv_free>;

inline OwnedContext Load(const std::string& path, uint32_t threads = 2) {
  OwnedContext context(rwkv_init_from_file(path.c_str(), threads, 0));
  if (!context) throw std::runtime_error("cannot load " + path);
  return context;
}

inline std::string TinyModelPath(const std::string& model, const std::string& format) {
  return TestDataPath("rwkv/tiny-rwkv-" + model + "-" + format + ".bin");
}

struct Outputs {
  explicit Outputs(const OwnedContext& context)
      : state(rwkv_get_state_len(context.get()), 7),
        logits(rwkv_get_logits_len(context.get()), 7) {}
  bool operator==(const Outputs&) const = default;

  std::vector<float> state;
  std::vector<float> logits;
};

inline const uint32_t* AsUnsigned(std::span<const int32_t> tokens) {
  return reinterpret_cast<const uint32_t*>(tokens.data());
}

// In one call, from the initial state.
inline Outputs Evaluate(const OwnedContext& context, std::span<const int32_t> tokens) {
  Outputs outputs(context);
  EXPECT_TRUE(rwkv_eval_sequence(context.get(), AsUnsigned(tokens), tokens.size(), nullptr,
                                 outputs.state.data(), outputs.logits.data()));
  return outputs;
}

inline bool ResetPeakMemory() {
  return static_cast<bool>(std::ofstream("/proc/self/clear_refs") << "5" << std::flush);
}

#define WEFT_SKIP_WITHOUT_PEAK_MEMORY() \
  if (!ResetPeakMemory()) GTEST_SKIP() << "this system cannot reset a process's peak memory"

// How far `action` raises the process's resident memory at its peak. It gets one CPU and small
// pages, or the figure would follow the machine's cores and its setting for huge pages.
inline size_t PeakGrowthBytes(const auto& action) {
  const auto peak = [] {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:") {
    }
    size_t kibibytes = 0;
    EXPECT_TRUE(status >> kibibytes);
    return kibibytes << 10;
  };
  cpu_set_t all{};
  cpu_set_t one{};
  EXPECT_EQ(sched_getaffinity(0, sizeof(all), &all), 0);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  EXPECT_TRUE(ResetPeakMemory());
  const size_t before = peak();
  action();
  const size_t after = peak();
  sched_setaffinity(0, sizeof(all), &all);
  return std::max(after, before) - before;
}

}  // namespace weft::test
