// The memory planner: a pure function from lifetimes and sizes to offsets.
#pragma once

#include <cstddef>
#include <span>

namespace weft {

struct Allocation {
  size_t first_step = 0;
  size_t last_step = 0;  // Inclusive.
  size_t bytes = 0;
  size_t offset = 0;  // The result: a multiple of the cache line.
};

// Places allocations so that no two that are alive at once overlap. Returns the arena's size.
size_t PlanArena(std::span<Allocation> allocations);

}  // namespace weft
