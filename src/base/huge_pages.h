// Weights stream faster from huge pages, but most matrices are smaller than one. So allocations lie
// side by side in regions that the kernel backs with huge pages, and each is unmapped on its own.
#pragma once

#include <cstddef>

namespace weft {

// Returns null on failure.
void* AllocateOnHugePages(size_t bytes);
void FreeHugePages(void* memory, size_t bytes);

}  // namespace weft
