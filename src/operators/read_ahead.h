// Memory would stand idle while one worker runs the small steps between two matrix products. So a
// waiting worker loads the start of its share of the next one into its cache.
#pragma once

#include <algorithm>
#include <span>

#include "src/operators/op.h"

namespace weft {

class ReadAhead {
 public:
  // Keeps its place if its target is still to come. `current` may be null.
  void AimAfter(const Step* current, const Step* end, const Task& share) {
    if (current == nullptr || (target_ != nullptr && target_ > current)) return;
    unread_ = {};
    for (target_ = current + 1; target_ != end; ++target_) {
      if (target_->IsWorthSharing()) unread_ = target_->op->FirstWeights(*target_, share);
      if (!unread_.empty()) break;
    }
    unread_ = unread_.first(std::min(unread_.size(), kMostBytes));
  }

  // Returns whether there was anything left to read.
  bool Advance() {
    if (unread_.size() < kBatchBytes) return false;
    // Prefetch instructions gain only half as much here.
    for (size_t i = 0; i < kBatchBytes; i += kCacheLine) asm volatile("" : : "r"(unread_[i]));
    unread_ = unread_.subspan(kBatchBytes);
    return true;
  }

 private:
  static constexpr size_t kMostBytes = size_t{256} << 10;  // Within an L2 cache.
  static constexpr size_t kBatchBytes = 8 * kCacheLine;

  const Step* target_ = nullptr;
  std::span<const std::byte> unread_;
};

}  // namespace weft
