#pragma once

#include <atomic>
#include <cstddef>

#include "src/quantization/format.h"

namespace weft {

// Converts values between two weight formats, from any number of threads.
class Conversion {
 public:
  Conversion(const Format& from, const Format& to) : from_(from), to_(to) {}

  // `count` is a row's length in both formats.
  void Convert(const std::byte* input, size_t count, std::byte* output);

  // Whether the new format could hold every value so far.
  bool all_fit() const { return all_fit_; }

 private:
  const Format& from_;
  const Format& to_;
  std::atomic<bool> all_fit_ = true;
};

void RequireFit(bool fit, const Format& format);

}  // namespace weft
