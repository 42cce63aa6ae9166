#include <algorithm>
#include <cmath>
#include <numbers>

#include "src/base/float_mode.h"
#include "src/operators/op.h"

using namespace weft;

namespace {

constexpr double kTurn = 2 * std::numbers::pi;

bool IsPositive(double value) { return std::isfinite(value) && value > 0; }

void Validate(const weft_rope_scaling& scaling) {
  RequireEnum(scaling.type, weft_rope_scaling_yarn_unrounded + 1, "kind of RoPE scaling");
  Require(IsPositive(scaling.factor), "a RoPE scaling factor cannot be ", scaling.factor);
  if (scaling.type == weft_rope_scaling_linear) return;
  Require(IsPositive(scaling.original_context), "RoPE's original context cannot be ",
          scaling.original_context);
  const bool needs_gap = scaling.type == weft_rope_scaling_llama3;
  Require(IsPositive(scaling.slow_turns) && IsPositive(scaling.fast_turns) &&
              (needs_gap ? scaling.slow_turns < scaling.fast_turns
                         : scaling.slow_turns <= scaling.fast_turns),
          "RoPE scaling cannot ramp from ", scaling.slow_turns, " to ", scaling.fast_turns,
          " turns");
}

// 0 or less for a pair that keeps its frequency, 1 or more for one that is scaled in full.
double Slowness(const weft_rope_scaling& scaling, double channels, double base, double pair,
                double frequency) {
  if (scaling.type == weft_rope_scaling_linear) return 1;
  if (scaling.type == weft_rope_scaling_llama3) {
    const double turns = scaling.original_context * frequency / kTurn;
    return (scaling.fast_turns - turns) / (scaling.fast_turns - scaling.slow_turns);
  }
  // YaRN ramps along the pair's index instead.
  const auto pair_with = [&](double turns) {
    return channels / 2 * std::log(scaling.original_context / (kTurn * turns)) / std::log(base);
  };
  double first = pair_with(scaling.fast_turns);
  double last = pair_with(scaling.slow_turns);
  if (scaling.type == weft_rope_scaling_yarn) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, channels - 1);
  return (pair - first) / (last == first ? 0.001 : last - first);
}

}  // namespace

weft_status weft_compute_rope_frequencies(size_t channels, double base,
                                          const weft_rope_scaling* scaling,
                                          double* frequencies_out) {
  return Guard([&] {
    Require(frequencies_out != nullptr, "frequencies_out is null");
    Require(channels > 0 && channels % 2 == 0, channels, " channels do not make pairs");
    Require(std::isfinite(base) && base > 1, "RoPE's base cannot be ", base);
    if (scaling != nullptr) Validate(*scaling);
    const FloatMode mode;
    const auto width = static_cast<double>(channels);
    for (size_t i = 0; i < channels / 2; ++i) {
      const auto pair = static_cast<double>(i);
      double frequency = std::pow(base, -2 * pair / width);
      if (scaling != nullptr) {
        const double slowness = Slowness(*scaling, width, base, pair, frequency);
        frequency *= std::lerp(1.0, 1 / scaling->factor, std::clamp(slowness, 0.0, 1.0));
      }
      frequencies_out[i] = frequency;
    }
  });
}
