#include "src/operators/library.h"

#include <atomic>
#include <cstdlib>

#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/microkernels/dispatch.h"
#include "src/microkernels/gemm.h"

namespace weft {
namespace {

std::atomic<const Tier*> active_tier = nullptr;

}  // namespace

const Kernels& ActiveKernels() {
  const Tier* tier = active_tier;
  if (tier == nullptr) Fail(weft_status_uninitialized, "call weft_initialize first");
  return tier->kernels;
}

size_t MemoryStreams() {
  static const size_t streams = ChooseTier("").kernels.gemm.memory_streams;
  return streams;
}

}  // namespace weft

weft_status weft_initialize(const weft_allocator* allocator) {
  return weft::Guard([&] {
    // Chosen once, since packed weights have the tier's layout.
    static const weft::Tier& tier = *[] {
      const char* cap = std::getenv("WEFT_ISA");
      return &weft::ChooseTier(cap == nullptr ? "" : cap);
    }();
    weft::InstallAllocator(allocator);
    weft::active_tier = &tier;
  });
}

const char* weft_get_isa() {
  const weft::Tier* tier = weft::active_tier;
  return tier == nullptr ? nullptr : tier->name;
}
