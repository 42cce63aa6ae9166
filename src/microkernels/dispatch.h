// The list of tiers, and the choice among them.
#pragma once

#include <span>
#include <string_view>

#include "src/microkernels/kernels.h"

namespace weft {

struct Tier {
  const char* name;
  const Kernels& kernels;
  bool (*cpu_supports)();
};

// From the slowest to the fastest.
std::span<const Tier> Tiers();

// The fastest tier that this CPU runs, up to the one named `cap` unless that is empty.
const Tier& ChooseTier(std::string_view cap);

}  // namespace weft
