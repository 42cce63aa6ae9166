// Shows progress on standard error, if that is a terminal.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace weft {

class ProgressBar {
 public:
  struct Unit {
    const char* name;
    double size;
    int decimals;
  };
  static constexpr Unit kMegabytes = {"MB", 1e6, 1};
  static constexpr Unit kWeights = {"million weights", 1e6, 0};
  static constexpr Unit kTokens = {"tokens", 1, 0};

  ProgressBar(const std::string& label, size_t total, Unit unit = kMegabytes);
  ~ProgressBar();  // Erases the bar.
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Update(size_t done);

 private:
  std::string label_;
  size_t total_;
  Unit unit_;
  bool visible_;
  std::chrono::steady_clock::time_point next_update_;
};

}  // namespace weft
