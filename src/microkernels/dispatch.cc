#include "src/microkernels/dispatch.h"

#include <cpuinfo.h>

#include <array>
#include <string>

#include "src/base/error.h"

namespace weft {

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512vnni {
extern const Kernels kKernels;
}

namespace {

// cpuinfo reports a feature only if the operating system saves its registers.
bool HasBaseline() {
  cpuinfo_initialize();  // Features come from CPUID, even if reading the topology then fails.
  return cpuinfo_has_x86_sse4_2() && cpuinfo_has_x86_popcnt();
}

bool HasAvx2() {
  return HasBaseline() && cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() &&
         cpuinfo_has_x86_f16c() && cpuinfo_has_x86_bmi() && cpuinfo_has_x86_bmi2() &&
         cpuinfo_has_x86_lzcnt() && cpuinfo_has_x86_movbe();
}

bool HasAvx512Vnni() {
  return HasAvx2() && cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512bw() &&
         cpuinfo_has_x86_avx512cd() && cpuinfo_has_x86_avx512dq() && cpuinfo_has_x86_avx512vl() &&
         cpuinfo_has_x86_avx512vnni();
}

constexpr std::array kTiers = {
    Tier{"baseline", baseline::kKernels, HasBaseline, true},
    Tier{"avx2", avx2::kKernels, HasAvx2, true},
    Tier{"avx512vnni", avx512vnni::kKernels, HasAvx512Vnni, false},
};

}  // namespace

std::span<const Tier> Tiers() { return kTiers; }

const Tier& ChooseTier(std::string_view cap) {
  if (!kTiers.front().cpu_supports()) {
    Fail(weft_status_unsupported_hardware, "this CPU lacks SSE4.2, which Weft needs");
  }
  const Tier* best = nullptr;
  std::string names;
  for (const Tier& tier : kTiers) {
    if (tier.cpu_supports() && (tier.proven || cap == tier.name)) best = &tier;
    if (cap == tier.name) return *best;
    names += Concat(names.empty() ? "" : ", ", tier.name);
  }
  Require(cap.empty(), "WEFT_ISA is '", cap, "', but the tiers are ", names);
  return *best;
}

}  // namespace weft
