// Seeded test data, the same with every standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "weft.h"

namespace weft {

// A matrix as a file holds it, and the values that it stands for.
struct EncodedMatrix {
  std::vector<std::byte> bytes;
  std::vector<float> values;
};

// Without a depth, the bytes are whole blocks.
EncodedMatrix DecodeMatrix(weft_datatype datatype, std::vector<std::byte> bytes, size_t depth = 0);
// The values that int8 activations meet.
std::vector<float> ValuesAgainstInt8(weft_datatype datatype, const EncodedMatrix& matrix,
                                     size_t depth);
// Rounds one row, or rows of whole blocks, to a weight type.
EncodedMatrix EncodeMatrix(weft_datatype datatype, const std::vector<float>& values);

// Sets each factor of one block: its scale, and its offset if it has one.
void SetBlockFactors(weft_datatype datatype, std::byte* block, const std::function<float()>& next);

class Random {
 public:
  explicit Random(uint64_t seed = 1) : state_(seed) {}

  uint64_t Bits();
  // Both bounds are included.
  size_t Integer(size_t low, size_t high) { return low + Bits() % (high - low + 1); }
  float Uniform(float low = -1, float high = 1);
  std::vector<float> Floats(size_t count, float low = -1, float high = 1);

  // [rows, depth] of any weight type, within [-1, 1]. Block types get random codes and multipliers
  // under scales of either sign, and so every bit pattern that a file can hold.
  EncodedMatrix Weights(weft_datatype datatype, size_t rows, size_t depth);

 private:
  uint64_t state_;
};

}  // namespace weft
