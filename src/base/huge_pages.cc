#include "src/base/huge_pages.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <span>

#include "src/base/arithmetic.h"

namespace weft {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kRegion = 32 * kHugePage;

std::mutex mutex;
std::span<std::byte> unused;  // The rest of the current region.

// The child of a fork would wait forever for a lock that another thread of its parent held.
[[gnu::constructor]] void HoldLockAcrossForks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
}

void Unmap(std::span<std::byte> pages) {
  if (!pages.empty()) munmap(pages.data(), pages.size());
}

// Empty on failure.
std::span<std::byte> MapRegion(size_t bytes) {
  void* mapping =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  const std::span all(static_cast<std::byte*>(mapping), bytes + kHugePage);
  const size_t skipped = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  Unmap(all.first(skipped));
  Unmap(all.subspan(skipped + bytes));
  madvise(&all[skipped], bytes, MADV_HUGEPAGE);  // Only advice: small pages work too.
  return all.subspan(skipped, bytes);
}

size_t WholePages(size_t bytes) { return RoundUp(bytes, static_cast<size_t>(getpagesize())); }

}  // namespace

void* AllocateOnHugePages(size_t bytes) {
  bytes = WholePages(bytes);
  const std::lock_guard lock(mutex);
  if (unused.size() < bytes) {
    const std::span<std::byte> region = MapRegion(std::max(kRegion, RoundUp(bytes, kHugePage)));
    if (region.empty()) return nullptr;
    Unmap(unused);
    unused = region;
  }
  void* memory = unused.data();
  unused = unused.subspan(bytes);
  return memory;
}

void FreeHugePages(void* memory, size_t bytes) { munmap(memory, WholePages(bytes)); }

}  // namespace weft
