#include "src/subgraph/planner.h"

#include <algorithm>

#include "src/base/arithmetic.h"
#include "src/base/memory.h"

namespace weft {

// Largest first, each at the lowest offset that is free for its whole life.
size_t PlanArena(std::span<Allocation> allocations) {
  Vector<Allocation*> by_size;
  for (Allocation& allocation : allocations) {
    allocation.offset = 0;
    if (allocation.bytes > 0) by_size.push_back(&allocation);
  }
  std::ranges::sort(by_size, [](const Allocation* a, const Allocation* b) {
    return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
  });

  const auto end_of = [](const Allocation& allocation) {
    return RoundUp(allocation.offset + allocation.bytes, kCacheLine);
  };
  Vector<const Allocation*> by_offset;
  by_offset.reserve(by_size.size());
  size_t arena = 0;
  for (Allocation* next : by_size) {
    for (const Allocation* placed : by_offset) {
      if (placed->offset >= end_of(*next)) break;
      if (placed->first_step <= next->last_step && next->first_step <= placed->last_step) {
        next->offset = std::max(next->offset, end_of(*placed));
      }
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, next->offset, {}, &Allocation::offset),
                     next);
    arena = std::max(arena, end_of(*next));
    Require(arena <= kMaxSize, "the values that are alive at once are too large");
  }
  return arena;
}

}  // namespace weft
