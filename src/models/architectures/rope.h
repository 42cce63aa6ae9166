// Turns a model's RoPE settings into the table that its layers share.
#pragma once

#include <cstddef>

#include "src/models/graph/functions.h"
#include "src/models/graph/layers.h"

namespace weft::models {

// Pairs channel i with i + head_size / 2, unless `interleaved`.
Rotation DefineRotation(const Module& model, size_t head_size, size_t context_limit,
                        bool interleaved);

}  // namespace weft::models
