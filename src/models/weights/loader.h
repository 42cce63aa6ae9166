// Takes a checkpoint's tensors into memory, one at a time: vectors as floats, matrices packed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "src/models/checkpoint/checkpoint.h"
#include "src/models/weights/weight_shares.h"
#include "src/models/weights/weight_types.h"
#include "weft.hpp"

namespace weft::models {

constexpr size_t kAnySize = 0;

// Matrices of one shape, which a tensor stacks.
struct Matrices {
  std::vector<Weights> weights;
  size_t outputs;
};

class Loader {
 public:
  // `weight_type` is what matrices are converted to, or weft_datatype_invalid.
  Loader(const Checkpoint& checkpoint, weft_datatype weight_type, pthreadpool_t pool);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const WeightShares& shares() const { return shares_; }
  std::string DescribeFallbacks() const { return weight_types_.DescribeFallbacks(); }
  // Of the settings and of what has been loaded, in whichever order.
  uint64_t identity() const { return identity_; }

  // Accepts any shape with `count` elements.
  std::vector<float> ReadFloats(const std::string& name, size_t count);
  // `outputs` may be kAnySize.
  Matrices Pack(const std::string& name, size_t outputs, size_t inputs, size_t count = 1);

 private:
  const Checkpoint& checkpoint_;
  WeightTypes weight_types_;
  WeightShares shares_;
  pthreadpool_t pool_;
  uint64_t identity_ = 0;
};

}  // namespace weft::models
