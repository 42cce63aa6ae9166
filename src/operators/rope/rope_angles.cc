#include "src/operators/rope/rope_angles.h"

#include <algorithm>
#include <cmath>

#include "src/base/error.h"

namespace weft {

RopeAngles::RopeAngles(size_t channels, const double* frequencies, double magnitude)
    : magnitude_(magnitude) {
  Require(channels > 0 && channels % 2 == 0, channels, " channels do not make pairs");
  Require(frequencies != nullptr, "frequencies is null");
  frequencies_.assign(frequencies, frequencies + channels / 2);
  Require(std::isfinite(magnitude) &&
              std::ranges::all_of(frequencies_, [](double value) { return std::isfinite(value); }),
          "RoPE's frequencies and magnitude must be finite");
}

void RopeAngles::FillRow(int64_t position, float* row) const {
  const size_t pairs = frequencies_.size();
  for (size_t i = 0; i < pairs; ++i) {
    // In f32, the angle would drift at large positions.
    const double angle = static_cast<double>(position) * frequencies_[i];
    row[i] = static_cast<float>(magnitude_ * std::cos(angle));
    row[pairs + i] = static_cast<float>(magnitude_ * std::sin(angle));
  }
}

}  // namespace weft
