#pragma once

#include "src/subgraph/graph.h"

namespace weft {

// Merges nodes where that saves passes or waits. No result changes by a bit.
void Fuse(Graph& graph);

}  // namespace weft
