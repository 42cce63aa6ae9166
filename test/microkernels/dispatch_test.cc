#include "src/microkernels/dispatch.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>

#include "src/base/error.h"

namespace weft {
namespace {

TEST(Dispatch, DetectsWhatTheCompilersRuntimeDoes) {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  const std::map<std::string, bool> expected = {
      {"baseline", __builtin_cpu_supports("sse4.2")},
      {"avx2", avx2},
      {"avx512vnni", avx2 && __builtin_cpu_supports("avx512bw") &&
                         __builtin_cpu_supports("avx512vl") &&
                         __builtin_cpu_supports("avx512vnni")},
  };
  std::map<std::string, bool> detected;
  for (const Tier& tier : Tiers()) detected[tier.name] = tier.cpu_supports();
  EXPECT_EQ(detected, expected);
}

TEST(Dispatch, DefaultsToTheFastestProvenTier) {
  const Tier& chosen = ChooseTier("");
  EXPECT_TRUE(chosen.proven);
  EXPECT_TRUE(chosen.cpu_supports());
  for (const Tier& faster : Tiers().subspan(&chosen - Tiers().data() + 1)) {
    EXPECT_FALSE(faster.proven && faster.cpu_supports()) << faster.name;
  }
}

TEST(Dispatch, TakesANamedTierIfTheCpuRunsItAndElseAProvenOneBelow) {
  const Tier* fallback = nullptr;
  for (const Tier& tier : Tiers()) {
    EXPECT_EQ(&ChooseTier(tier.name), tier.cpu_supports() ? &tier : fallback) << tier.name;
    if (tier.cpu_supports() && tier.proven) fallback = &tier;
  }
}

TEST(Dispatch, RefusesAnUnknownNameAndListsTheTiers) {
  for (const char* name : {"avx", "avx2 ", "wide_portable"}) {
    EXPECT_EQ(Guard([&] { ChooseTier(name); }), weft_status_invalid_parameter);
    EXPECT_THAT(weft_last_error(), testing::HasSubstr(Concat("WEFT_ISA is '", name, "'")));
    for (const Tier& tier : Tiers()) EXPECT_THAT(weft_last_error(), testing::HasSubstr(tier.name));
  }
}

}  // namespace
}  // namespace weft
