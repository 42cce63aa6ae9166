#include "cli/hub/progress_bar.h"

#include <unistd.h>

#include <cstdio>

#include "src/files/printable.h"

namespace weft {
namespace {

// The whole line fits 80 columns.
constexpr size_t kLabelWidth = 32;
constexpr size_t kBarWidth = 20;
constexpr std::chrono::milliseconds kInterval(100);
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(const std::string& label, size_t total_bytes)
    : label_(Printable(label.substr(0, kLabelWidth))),
      total_bytes_(total_bytes),
      visible_(isatty(STDERR_FILENO) == 1 && total_bytes > 0) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs(kEraseLine, stderr);
}

void ProgressBar::Update(size_t done_bytes) {
  const auto now = std::chrono::steady_clock::now();
  if (!visible_ || now < next_update_) return;
  next_update_ = now + kInterval;
  std::string bar(kBarWidth * done_bytes / total_bytes_, '#');
  bar.resize(kBarWidth, '.');
  std::fprintf(stderr, "%s%s [%s] %.1f / %.1f MB", kEraseLine, label_.c_str(), bar.c_str(),
               static_cast<double>(done_bytes) / 1e6, static_cast<double>(total_bytes_) / 1e6);
}

}  // namespace weft
