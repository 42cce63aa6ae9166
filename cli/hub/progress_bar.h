// Shows a download's progress on standard error, if that is a terminal.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace weft {

class ProgressBar {
 public:
  ProgressBar(const std::string& label, size_t total_bytes);
  ~ProgressBar();  // Erases the bar.
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Update(size_t done_bytes);

 private:
  std::string label_;
  size_t total_bytes_;
  bool visible_;
  std::chrono::steady_clock::time_point next_update_;
};

}  // namespace weft
