// The nodes that take their parameters from a checkpoint.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "src/models/graph/checkpoint.h"
#include "src/models/graph/graph.h"

namespace weft::models {

// A place in the checkpoint's tree of dotted names, such as model["blocks"][3]["att"].
struct Module {
  Graph* graph;
  Checkpoint* checkpoint;
  std::string name;

  Module operator[](std::string_view child) const;
  Module operator[](size_t index) const { return (*this)[std::to_string(index)]; }

  // These treat the module as one tensor.
  bool Exists() const { return checkpoint->Has(name); }
  size_t Rows() const { return checkpoint->Rows(name); }
  std::vector<float> Floats(size_t count) const { return checkpoint->ReadFloats(name, count); }
  Value Vector(size_t width) const { return graph->Constant(Floats(width)); }
};

// Multiplies by one tensor. `spec.inputs` is the width of `x`.
Value Project(const Module& matrix, Value x, MatrixSpec spec);

// Reads the tensors "weight" and, if it exists, "bias".
Value Linear(const Module& module, Value x, size_t outputs = kAnySize, bool transposed = false);

// These read "weight" and, except for the RMS norm, "bias".
Value RmsNorm(const Module& module, Value x, float epsilon);
Value GroupNorm(const Module& module, Value x, size_t groups, float epsilon);
inline Value LayerNorm(const Module& module, Value x, float epsilon) {
  return GroupNorm(module, x, 1, epsilon);
}

// A learned row for each position.
Value EmbedPositions(const Module& module, size_t positions, size_t width);

// The matrices at the two ends of a model. Tied ones share their packed weights.
class Embeddings {
 public:
  Embeddings(const Module& embedding, const Module& head, size_t width, bool tied);

  Value EmbedTokens() const;
  // Defines the output of the graph.
  Value Logits(Value x) const;

 private:
  Graph* graph_;
  Matrix embedding_;
  Matrix head_;
};

}  // namespace weft::models
