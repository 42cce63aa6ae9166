#include "test/microkernels/tier_test.h"

#include <bit>
#include <cstdint>

#include "src/base/float_mode.h"

namespace weft {
namespace {

void FlushSubnormals(bool flush) {
  FloatControl::Set(FloatControl::kDefault | (flush ? FloatControl::kFlushSubnormals : 0));
}

}  // namespace

std::vector<Setting> SettingsOf(std::span<const Tier> tiers) {
  std::vector<Setting> settings;
  for (const Tier& tier : tiers) {
    for (const bool flushes : {true, false}) settings.push_back({tier, flushes});
  }
  return settings;
}

std::ostream& operator<<(std::ostream& stream, const Setting& setting) {
  return stream << setting.tier.name << (setting.flushes ? "_flushing" : "_gradual");
}

std::vector<size_t> RowLengths() {
  std::vector<size_t> lengths;
  for (size_t length = 1; length <= 33; ++length) lengths.push_back(length);
  lengths.insert(lengths.end(), {48, 63, 64, 65, 96, 128, 147});
  return lengths;
}

void TierTest::SetUp() {
  const auto& [tier, flushes] = GetParam();
  if (!tier.cpu_supports()) GTEST_SKIP() << "this CPU lacks the instructions of " << tier.name;
  FlushSubnormals(flushes);
}

void TierTest::TearDown() { FlushSubnormals(false); }

Guarded<float> TierTest::Strided(const std::vector<float>& dense, size_t columns, size_t stride) {
  Guarded<float> strided = Blank((dense.size() / columns - 1) * stride + columns);
  for (size_t i = 0; i < dense.size(); ++i) strided[i / columns * stride + i % columns] = dense[i];
  return strided;
}

std::vector<float> TierTest::Dense(const Guarded<float>& strided, size_t columns, size_t stride) {
  std::vector<float> dense;
  size_t overwritten = 0;
  for (size_t i = 0; i < strided.size(); ++i) {
    if (i % stride < columns) {
      dense.push_back(strided[i]);
    } else if (std::bit_cast<uint32_t>(strided[i]) != UINT32_MAX) {
      ++overwritten;
    }
  }
  EXPECT_EQ(overwritten, 0U) << "between rows of " << columns;
  return dense;
}

}  // namespace weft
