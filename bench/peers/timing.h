// What the timing programs share. Each prints one rate, or fails with one line.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

namespace weft::bench {

using Arguments = std::vector<std::string>;

// The body of main(), for a program that takes `count` arguments.
int PrintRate(int argc, char** argv, int count, const char* usage, const auto& measure) {
  try {
    if (argc != count + 1) throw std::runtime_error(std::string("arguments: ") + usage);
    std::printf("%.6g\n", measure(Arguments(argv + 1, argv + argc)));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

double Seconds(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median rate of `work`, after a first call that does not count.
double CallsPerSecond(const auto& work) {
  constexpr double kSampleSeconds = 0.05;
  constexpr size_t kSamples = 9;
  work();
  const auto calls = static_cast<size_t>(kSampleSeconds / Seconds(work)) + 1;
  std::vector<double> rates;
  while (rates.size() < kSamples) {
    rates.push_back(static_cast<double>(calls) / Seconds([&] {
                      for (size_t call = 0; call < calls; ++call) work();
                    }));
  }
  std::sort(rates.begin(), rates.end());
  return rates[kSamples / 2];
}

// Values of either sign, up to 1.
inline std::vector<float> Noise(size_t count) {
  std::vector<float> values(count);
  unsigned state = 1;
  for (float& value : values) {
    state = state * 1664525U + 1013904223U;
    value = static_cast<float>(state) * 0x1p-31F - 1;
  }
  return values;
}

// The shapes of the operators that are compared.
constexpr size_t kInputs = 2048;
constexpr size_t kOutputs = 8192;
constexpr size_t kRopeHeads = 32;
constexpr size_t kRopeChannels = 128;

// How many layers to run in turn. With few rows, the weights come from memory, as in a model.
inline size_t LayerCount(size_t rows, size_t layer_bytes) {
  constexpr size_t kUncachedBytes = size_t{400} << 20;
  return rows <= 32 ? kUncachedBytes / layer_bytes + 1 : 1;
}

// A shared library that stays loaded.
class Library {
 public:
  explicit Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }

  template <class Function>
  Function* Find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
};

}  // namespace weft::bench
