#pragma once

#include <cstdint>
#include <random>

namespace weft {

// Under a hash that they can predict, a file's authors could make all its tokens collide, and
// loading would take hours. No result depends on the seed.
inline uint64_t HashSeed() {
  static const uint64_t seed = uint64_t{std::random_device()()} << 32 | std::random_device()();
  return seed;
}

}  // namespace weft
