#include "test/models/random_model.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace weft::test {

void RandomWeights::Add(const std::string& name, const std::vector<size_t>& shape, float low,
                        float high) {
  const size_t count = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
  tensors[name] = {shape, random_.Floats(count, low, high)};
}

void RandomWeights::AddMatrix(const std::string& name, const std::vector<size_t>& shape) {
  const float bound = std::sqrt(3.0F / static_cast<float>(shape.back()));
  Add(name, shape, -bound, bound);
}

void RandomWeights::AddNorm(const std::string& name, size_t width, bool bias) {
  Add(name + ".weight", {width}, 0.5, 1.5);
  if (bias) Add(name + ".bias", {width}, -0.5, 0.5);
}

void RandomWeights::AddLinear(const std::string& name, size_t outputs, size_t inputs, bool bias) {
  AddMatrix(name + ".weight", {outputs, inputs});
  if (bias) Add(name + ".bias", {outputs}, -0.5, 0.5);
}

void RandomWeights::Rename(const std::string& from, const std::string& to) {
  auto node = tensors.extract(from);
  node.key() = to;
  tensors.insert(std::move(node));
}

std::vector<TestTensor> RandomWeights::Encode() const {
  std::vector<TestTensor> encoded;
  encoded.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) {
    encoded.push_back(MakeTensor(name, tensor.shape, tensor.values));
  }
  return encoded;
}

Row RandomWeights::Vector(const std::string& name) const {
  const std::vector<float>& values = tensors.at(name).values;
  return {values.begin(), values.end()};
}

Row RandomWeights::RowOf(const std::string& name, size_t index) const {
  const Tensor& tensor = tensors.at(name);
  const float* start = tensor.values.data() + index * tensor.shape.back();
  return {start, start + tensor.shape.back()};
}

Row RandomWeights::Product(const std::string& name, std::span<const double> x, size_t part,
                           size_t parts) const {
  const std::vector<float>& matrix = tensors.at(name).values;
  Row y(matrix.size() / parts / x.size());
  for (size_t i = 0; i < y.size(); ++i) {
    y[i] = std::inner_product(x.begin(), x.end(), &matrix[(part * y.size() + i) * x.size()], 0.0);
  }
  return y;
}

Row RandomWeights::Linear(const std::string& name, const Row& x) const {
  Row y = Product(name + ".weight", x);
  if (!tensors.contains(name + ".bias")) return y;
  const Row bias = Vector(name + ".bias");
  for (size_t i = 0; i < y.size(); ++i) y[i] += bias[i];
  return y;
}

Row RandomWeights::LayerNorm(const std::string& name, const Row& x, double epsilon,
                             size_t groups) const {
  const Row scale = Vector(name + ".weight");
  Row y = Vector(name + ".bias");
  const size_t size = x.size() / groups;
  for (size_t start = 0; start < x.size(); start += size) {
    double mean = 0;
    double variance = 0;
    for (size_t i = start; i < start + size; ++i) mean += x[i] / size;
    for (size_t i = start; i < start + size; ++i) variance += std::pow(x[i] - mean, 2) / size;
    for (size_t i = start; i < start + size; ++i) {
      y[i] += (x[i] - mean) / std::sqrt(variance + epsilon) * scale[i];
    }
  }
  return y;
}

Row RandomWeights::RmsNorm(const std::string& name, const Row& x, double epsilon) const {
  const double mean_square = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / x.size();
  Row y = Vector(name + ".weight");
  for (size_t i = 0; i < y.size(); ++i) y[i] *= x[i] / std::sqrt(mean_square + epsilon);
  return y;
}

void Transpose(RandomWeights::Tensor& tensor) {
  const std::vector<float> original = tensor.values;
  size_t& rows = tensor.shape[tensor.shape.size() - 2];
  size_t& columns = tensor.shape.back();
  for (size_t i = 0; i < original.size(); ++i) {
    const size_t within = i % (rows * columns);
    tensor.values[i - within + within % columns * rows + within / columns] = original[i];
  }
  std::swap(rows, columns);
}

std::vector<int32_t> RandomTokens(size_t count, size_t vocabulary, uint64_t seed) {
  Random random(seed);
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random.Integer(0, vocabulary - 1));
  return tokens;
}

}  // namespace weft::test
