// Models with random weights, under the tensor names of their original checkpoints.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "test/files/writers.h"
#include "test/support/random.h"

namespace weft::test {

using Row = std::vector<double>;

class RandomWeights {
 public:
  struct Tensor {
    std::vector<size_t> shape;
    std::vector<float> values;
  };

  void Add(const std::string& name, const std::vector<size_t>& shape, float low, float high);
  // Keeps activations of order 1. The last extent is the input's.
  void AddMatrix(const std::string& name, const std::vector<size_t>& shape);
  // Adds "weight" near 1 and, if asked, "bias" near 0.
  void AddNorm(const std::string& name, size_t width, bool bias = true);
  void AddLinear(const std::string& name, size_t outputs, size_t inputs, bool bias = false);
  void Rename(const std::string& from, const std::string& to);

  std::vector<TestTensor> Encode() const;

  // The arithmetic of the references.
  Row Vector(const std::string& name) const;
  Row RowOf(const std::string& name, size_t index) const;
  // Multiplies by matrix number `part` of the `parts` that the tensor stacks.
  Row Product(const std::string& name, std::span<const double> x, size_t part = 0,
              size_t parts = 1) const;
  Row Linear(const std::string& name, const Row& x) const;
  Row LayerNorm(const std::string& name, const Row& x, double epsilon, size_t groups = 1) const;
  Row RmsNorm(const std::string& name, const Row& x, double epsilon) const;

  std::map<std::string, Tensor> tensors;

 private:
  Random random_;
};

// Exchanges the last two axes.
void Transpose(RandomWeights::Tensor& tensor);

std::vector<int32_t> RandomTokens(size_t count, size_t vocabulary, uint64_t seed = 1);

}  // namespace weft::test
