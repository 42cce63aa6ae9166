#pragma once

#include <cstdint>

namespace weft {

// The register that holds the rounding mode, the flushing of subnormals and the traps.
struct FloatControl {
#ifdef __aarch64__
  static constexpr uint32_t kDefault = 0;
  static constexpr uint32_t kFlushSubnormals = 1 << 24;

  static uint32_t Get() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return static_cast<uint32_t>(bits);
  }
  static void Set(uint32_t bits) {
    asm volatile("msr fpcr, %0" : : "r"(uint64_t{bits}) : "memory");
  }
#else
  static constexpr uint32_t kDefault = 0x1f80;
  static constexpr uint32_t kFlushSubnormals = 0x8040;  // Results and inputs.

  static uint32_t Get() { return __builtin_ia32_stmxcsr(); }
  static void Set(uint32_t bits) { __builtin_ia32_ldmxcsr(bits); }
#endif
};

// Round to nearest, flush subnormals, raise no traps; and the caller's mode afterwards.
class FloatMode {
 public:
  FloatMode() { FloatControl::Set(FloatControl::kDefault | FloatControl::kFlushSubnormals); }
  FloatMode(const FloatMode&) = delete;
  ~FloatMode() { FloatControl::Set(saved_); }

 private:
  uint32_t saved_ = FloatControl::Get();
};

}  // namespace weft
