// rwkv.cpp's state is Weft's, except that the matrices of version 7 are transposed.
#pragma once

#include <cstddef>

#include "src/models/model.h"
#include "src/operators/executor.h"

namespace weft::rwkv {

size_t StateFloats(const models::Model& model);

// Converts a state from either layout to the other, in one pass. `from` may be `to`.
void ConvertState(const models::Model& model, const float* from, float* to,
                  const ParallelLoop& loop);

}  // namespace weft::rwkv
