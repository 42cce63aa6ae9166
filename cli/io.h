// Files, standard output and the clock.
#pragma once

#include <chrono>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cli/commands.h"
#include "cli/interruption.h"
#include "src/files/atomic_file.h"

namespace weft::cli {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File OpenFile(const std::string& path, const char* mode);

bool SameFile(const std::string& a, const std::string& b);

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Without either flag, reads a pipe.
std::string ReadBytes(const TextFlags& flags);
// Drops a byte-order mark, and refuses UTF-16.
std::string AsUtf8(std::string bytes);
// Both of those, with a note on line ends that may be unintended.
std::string ReadText(const TextFlags& flags);

inline double Megabytes(size_t bytes) { return static_cast<double>(bytes) / 1e6; }

// Fails if anything that went to `file` was lost.
void Flush(std::FILE* file, const std::string& name);
inline void FlushOutput() { Flush(stdout, "standard output"); }

[[noreturn]] void FailInterrupted(const std::string& output);

// A file is replaced whole or not at all; a pipe or a device takes the bytes as they come.
class Output {
 public:
  explicit Output(const std::string& path);

  void Write(std::span<const std::byte> bytes);
  void Finish();

 private:
  std::string path_;
  std::optional<Interruption> interruption_;  // So that Ctrl-C leaves no partial file.
  std::optional<AtomicFile> file_;
  File stream_{nullptr, std::fclose};
};

class Stopwatch {
 public:
  double Seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace weft::cli
