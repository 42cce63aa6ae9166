#include "src/microkernels/dispatch.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

#include <array>
#include <string>

#include "src/base/error.h"

namespace weft {

namespace baseline {
extern const Kernels kKernels;
}

#ifdef __aarch64__

namespace dotprod {
extern const Kernels kKernels;
}
namespace i8mm {
extern const Kernels kKernels;
}

namespace {

constexpr const char* kBaselineFeature = "NEON";

// The kernel reports what every core has.
bool HasBaseline() { return (getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0; }
bool HasDotProduct() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool HasI8mm() { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }

constexpr std::array kTiers = {
    Tier{"baseline", baseline::kKernels, HasBaseline},
    Tier{"dotprod", dotprod::kKernels, HasDotProduct},
    Tier{"i8mm", i8mm::kKernels, HasI8mm},
};

}  // namespace

#else

namespace avx2 {
extern const Kernels kKernels;
}
namespace avxvnni {
extern const Kernels kKernels;
}
namespace avx512vnni {
extern const Kernels kKernels;
}

namespace {

constexpr const char* kBaselineFeature = "SSE4.2";

// Unlike cpuinfo, the compiler's checks need no /proc. They too report a feature only if the
// operating system saves its registers.
bool HasBaseline() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
}

bool HasCpuidBits(unsigned leaf, unsigned ecx_bits) {
  unsigned ecx = 0;
  unsigned unused = 0;
  return __get_cpuid(leaf, &unused, &unused, &ecx, &unused) != 0 && (ecx & ecx_bits) == ecx_bits;
}

bool HasAvx2() {
  return HasBaseline() && HasCpuidBits(1, bit_F16C | bit_MOVBE) &&
         HasCpuidBits(0x80000001, bit_LZCNT) && __builtin_cpu_supports("avx2") &&
         __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2");
}

bool HasAvxVnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return HasAvx2() && __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 &&
         (eax & 1U << 4) != 0;
}

bool HasAvx512Vnni() {
  return HasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
}

constexpr std::array kTiers = {
    Tier{"baseline", baseline::kKernels, HasBaseline},
    Tier{"avx2", avx2::kKernels, HasAvx2},
    Tier{"avxvnni", avxvnni::kKernels, HasAvxVnni},
    Tier{"avx512vnni", avx512vnni::kKernels, HasAvx512Vnni},
};

}  // namespace

#endif

std::span<const Tier> Tiers() { return kTiers; }

const Tier& ChooseTier(std::string_view cap) {
  if (!kTiers.front().cpu_supports()) {
    Fail(weft_status_unsupported_hardware, "this CPU lacks ", kBaselineFeature,
         ", which Weft needs");
  }
  const Tier* best = nullptr;
  std::string names;
  for (const Tier& tier : kTiers) {
    if (tier.cpu_supports()) best = &tier;
    if (cap == tier.name) return *best;
    names += Concat(names.empty() ? "" : ", ", tier.name);
  }
  Require(cap.empty(), "WEFT_ISA is '", cap, "', but the tiers are ", names);
  return *best;
}

}  // namespace weft
