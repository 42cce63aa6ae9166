#include "src/base/memory.h"

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "src/base/arithmetic.h"
#include "src/base/error.h"
#include "src/base/huge_pages.h"

namespace weft {
namespace {

#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__  // NOLINT(*-reserved-identifier, *-identifier-naming): as GCC has it
#endif
#endif

#ifdef __SANITIZE_ADDRESS__
// AddressSanitizer watches only malloc, which it aborts rather than fails for huge sizes.
constexpr size_t kMinHugePageAllocation = size_t{256} << 20;
#else
// Below this, rounding up to whole pages would waste too much.
constexpr size_t kMinHugePageAllocation = size_t{32} << 10;
#endif

std::mutex install_mutex;
std::atomic<bool> installed = false;
weft_allocator custom = {};  // All null for the default allocator.

bool UsesCustomAllocator() { return custom.aligned_allocate != nullptr; }

void* TryAllocate(size_t bytes) {
  if (UsesCustomAllocator()) return custom.aligned_allocate(custom.context, kCacheLine, bytes);
  if (bytes >= kMinHugePageAllocation) return AllocateOnHugePages(bytes);
  void* memory = nullptr;
  return posix_memalign(&memory, kCacheLine, bytes) == 0 ? memory : nullptr;
}

}  // namespace

void InstallAllocator(const weft_allocator* allocator) {
  const std::lock_guard lock(install_mutex);
  if (allocator != nullptr) {
    Require(allocator->aligned_allocate != nullptr && allocator->aligned_deallocate != nullptr,
            "the allocator lacks a function");
    if (!installed) {
      custom = *allocator;
    } else if (allocator->context != custom.context ||
               allocator->aligned_allocate != custom.aligned_allocate ||
               allocator->aligned_deallocate != custom.aligned_deallocate) {
      Fail(weft_status_invalid_state, "Weft is already initialized with another allocator");
    }
  }
  installed = true;
}

void* Allocate(size_t bytes) {
  if (!installed) Fail(weft_status_uninitialized, "call weft_initialize first");
  void* memory = bytes <= kMaxSize ? TryAllocate(bytes) : nullptr;
  if (memory == nullptr) Fail(weft_status_out_of_memory, "cannot allocate ", bytes, " bytes");
  return memory;
}

void Deallocate(void* memory, size_t bytes) noexcept {
  if (UsesCustomAllocator()) {
    custom.aligned_deallocate(custom.context, memory);
  } else if (bytes >= kMinHugePageAllocation) {
    FreeHugePages(memory, bytes);
  } else {
    std::free(memory);
  }
}

}  // namespace weft
