// Ops compute in f32 alone. This gives f16 operands to all of them.
#pragma once

#include "src/operators/op.h"

namespace weft {

// An op that widens f16 inputs into scratch, runs `op`, and narrows the f16 outputs; or `op`
// itself, if it checks its own types.
OpPtr AdaptToHalves(OpPtr op);

// Converts the task's share of `from` to the type of `to`, which has the same shape.
void ConvertShare(const Kernels& kernels, const Task& task, const Tensor& from, const Tensor& to);

}  // namespace weft
