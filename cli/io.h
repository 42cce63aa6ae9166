// Files, standard output and the clock.
#pragma once

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>

#include "cli/commands.h"

namespace weft::cli {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File OpenFile(const std::string& path, const char* mode);

std::string ReadText(const TextFlags& flags);

// Fails if anything that went to `file` was lost.
void Flush(std::FILE* file, const std::string& name);
inline void FlushOutput() { Flush(stdout, "standard output"); }

class Stopwatch {
 public:
  double Seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace weft::cli
