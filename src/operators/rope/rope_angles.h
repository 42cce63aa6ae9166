#pragma once

#include <cstddef>
#include <cstdint>

#include "src/base/memory.h"

namespace weft {

// Makes the rows of a RoPE table.
class RopeAngles {
 public:
  static constexpr size_t kCyclesPerChannel = 30;

  RopeAngles(size_t channels, const double* frequencies, double magnitude);

  size_t channels() const { return 2 * frequencies_.size(); }
  void FillRow(int64_t position, float* row) const;

 private:
  Vector<double> frequencies_;
  double magnitude_;
};

}  // namespace weft
