// The nodes that take their parameters from a checkpoint.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "src/models/checkpoint/settings.h"
#include "src/models/graph/graph.h"
#include "src/models/weights/loader.h"

namespace weft::models {

// A place in GGUF's tree of names, such as model["blk"][3]["attn_q"], with a tensor "weight" and
// perhaps a "bias". Children follow a dot, or else the underscore that their parent ends in.
struct Module {
  Graph& graph;
  Loader& loader;
  std::string name = {};

  Module operator[](std::string_view child) const;
  Module operator[](size_t index) const { return (*this)[std::to_string(index)]; }
  const Settings& settings() const { return loader.checkpoint().settings(); }

  // These concern the weight.
  bool Exists() const { return loader.checkpoint().Has(name + ".weight"); }
  std::vector<float> Floats(size_t count) const;
  Value Vector(size_t width) const { return graph.Constant(Floats(width)); }
  Matrices Pack(size_t outputs, size_t inputs, size_t count = 1) const;

  Value BiasOf(const Dims& shape) const;
  Value OptionalBias(const Dims& shape) const;
};

Value Project(Graph& graph, Value x, const Weights& weights, Value bias = {});
// Adds the module's own bias if it has one, unless `bias` is given.
Value Linear(const Module& module, Value x, size_t outputs = kAnySize, Value bias = {});

// The experts that each row goes to, of `count`.
struct Routing {
  size_t count;
  Value indices;
};
// As weft_define_experts, with the matrices and biases that the module stacks.
Value Experts(const Module& module, Value x, const Routing& routing, size_t outputs = kAnySize,
              Value mixture = {});

// Normalizes each of `heads` parts of a row, and scales them all by the same weight.
Value RmsNorm(const Module& module, Value x, float epsilon, size_t heads = 1);
Value GroupNorm(const Module& module, Value x, size_t groups, float epsilon);
inline Value LayerNorm(const Module& module, Value x, float epsilon) {
  return GroupNorm(module, x, 1, epsilon);
}

// A learned row for each position.
Value EmbedPositions(const Module& module, size_t positions, size_t width);

// The matrices at the two ends of a model. Without "output", the embedding serves as both.
class Embeddings {
 public:
  Embeddings(const Module& model, size_t width);

  size_t vocabulary() const { return embedding_.outputs; }
  Value EmbedTokens() const;
  // Defines the output of the graph. With a cap, the logits become cap x tanh(logits / cap).
  void DefineLogits(Value x, float cap = 0) const;

 private:
  Module head_;
  Matrices embedding_;
};

}  // namespace weft::models
