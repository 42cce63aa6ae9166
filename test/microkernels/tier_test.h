// Runs a suite on every tier, both flushing subnormals and keeping them.
#pragma once

#include <gtest/gtest.h>

#include <limits>
#include <ostream>
#include <span>
#include <vector>

#include "src/microkernels/dispatch.h"
#include "test/support/compare.h"
#include "test/support/guarded.h"
#include "test/support/random.h"
#include "test/support/reference.h"

#define WEFT_ON_TIERS(Suite, tiers)                                       \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(SettingsOf(tiers)), \
                           testing::PrintToStringParamName())

namespace weft {

// The largest relative error of one rounding to f32. Tolerances are multiples of it.
constexpr double kRounding = 0x1p-24;
// Smaller results may be flushed to zero.
constexpr double kSmallestNormal = std::numeric_limits<float>::min();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

struct Setting {
  Tier tier;
  bool flushes;
};
std::vector<Setting> SettingsOf(std::span<const Tier> tiers);
std::ostream& operator<<(std::ostream& stream, const Setting& setting);

// Every tail of the widest vector, alone and after whole ones, and some sizes past any unrolling.
std::vector<size_t> RowLengths();

template <class T>
std::vector<T> Slice(const std::vector<T>& values, size_t first, size_t count) {
  return {values.data() + first, values.data() + first + count};
}

class TierTest : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override;
  void TearDown() override;

  static const Kernels& kernels() { return GetParam().tier.kernels; }

  // No address depends on the floating-point mode, so each mode guards one edge of the buffers.
  static Edge edge() { return GetParam().flushes ? Edge::kEnd : Edge::kStart; }
  template <class T>
  static Guarded<T> Copy(const std::vector<T>& values) {
    return Guarded<T>(values, edge());
  }
  template <class T = float>
  static Guarded<T> Blank(size_t size) {
    return Guarded<T>(size, edge());
  }

  // Dense rows at a wider stride, with NaN between them and nothing after the last.
  static Guarded<float> Strided(const std::vector<float>& dense, size_t columns, size_t stride);
  // The inverse. Expects the gaps to be as Blank left them.
  static std::vector<float> Dense(const Guarded<float>& strided, size_t columns, size_t stride);

  Random random;
};

}  // namespace weft
