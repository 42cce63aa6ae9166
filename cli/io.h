// Files, standard output and the clock.
#pragma once

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>

#include "cli/commands.h"

namespace weft::cli {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// Fails with `path`, `action` and the system's last error.
[[noreturn]] void FailFile(const std::string& path, const char* action);

File OpenFile(const std::string& path, const char* mode);

std::string ReadText(const TextFlags& flags);

// Fails if anything that went to standard output was lost.
void FlushOutput();

class Stopwatch {
 public:
  double Seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace weft::cli
