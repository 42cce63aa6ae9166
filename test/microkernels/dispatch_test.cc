#include "src/microkernels/dispatch.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "src/base/error.h"

namespace weft {
namespace {

#ifdef __aarch64__
// From the ID register, which the kernel lets programs read.
std::map<std::string, bool> ExpectedTiers() {
  uint64_t first = 0;
  uint64_t second = 0;
  asm("mrs %0, id_aa64isar0_el1; mrs %1, id_aa64isar1_el1" : "=r"(first), "=r"(second));
  return {
      {"baseline", true}, {"dotprod", (first >> 44 & 15) > 0}, {"i8mm", (second >> 52 & 15) > 0}};
}
#else
// From the compiler's runtime, which in Clang 14 does not know AVX-VNNI.
std::map<std::string, bool> ExpectedTiers() {
  std::array<unsigned, 4> leaf = {};
  __get_cpuid_count(7, 1, leaf.data(), &leaf[1], &leaf[2], &leaf[3]);
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  return {
      {"baseline", __builtin_cpu_supports("sse4.2")},
      {"avx2", avx2},
      {"avxvnni", avx2 && (leaf[0] & 0x10) != 0},
      {"avx512vnni", avx2 && __builtin_cpu_supports("avx512bw") &&
                         __builtin_cpu_supports("avx512vl") &&
                         __builtin_cpu_supports("avx512vnni")},
  };
}
#endif

TEST(Dispatch, DetectsTheCpusTiers) {
  std::map<std::string, bool> detected;
  for (const Tier& tier : Tiers()) detected[tier.name] = tier.cpu_supports();
  EXPECT_EQ(detected, ExpectedTiers());
}

TEST(Dispatch, DefaultsToTheFastestTierThatTheCpuRuns) {
  const Tier& chosen = ChooseTier("");
  EXPECT_TRUE(chosen.cpu_supports());
  for (const Tier& faster : Tiers().subspan(&chosen - Tiers().data() + 1)) {
    EXPECT_FALSE(faster.cpu_supports()) << faster.name;
  }
}

TEST(Dispatch, TakesANamedTierIfTheCpuRunsItAndElseOneBelow) {
  const Tier* fallback = nullptr;
  for (const Tier& tier : Tiers()) {
    EXPECT_EQ(&ChooseTier(tier.name), tier.cpu_supports() ? &tier : fallback) << tier.name;
    if (tier.cpu_supports()) fallback = &tier;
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
