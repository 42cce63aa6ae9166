#include "cli/terminal/progress_bar.h"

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

ProgressBar::ProgressBar(const std::string& label, size_t total, Unit unit)
    : label_(Printable(label.substr(0, kLabelWidth))),
      total_(total),
      unit_(unit),
      visible_(isatty(STDERR_FILENO) == 1 && total > 0) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs(kEraseLine, stderr);
}

void ProgressBar::Update(size_t done) {
  const auto now = std::chrono::steady_clock::now();
  if (!visible_ || now < next_update_) return;
  next_update_ = now + kInterval;
  std::string bar(kBarWidth * done / total_, '#');
  bar.resize(kBarWidth, '.');
  std::fprintf(stderr, "%s%s [%s] %.*f / %.*f %s", kEraseLine, label_.c_str(), bar.c_str(),
               unit_.decimals, static_cast<double>(done) / unit_.size, unit_.decimals,
               static_cast<double>(total_) / unit_.size, unit_.name);
}

}  // namespace weft
