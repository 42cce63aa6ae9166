#include "src/models/graph/layers.h"

#include <limits>

#include "src/base/error.h"

namespace weft::models {
namespace {

Matrix Pack(const Module& matrix, const MatrixSpec& spec) {
  return matrix.checkpoint->Pack(matrix.name, spec);
}

uint32_t OptionalVector(const Module& vector, size_t width) {
  return vector.Exists() ? vector.Vector(width).id : WEFT_INVALID_VALUE_ID;
}

Value FullyConnected(Value x, const Matrix& matrix, uint32_t bias_id, Value output) {
  constexpr float kNoClamp = std::numeric_limits<float>::infinity();
  ThrowIfFailed(weft_define_fully_connected(x.graph->subgraph(), -kNoClamp, kNoClamp, x.id,
                                            matrix.weights.get(), bias_id, output.id,
                                            x.graph->precise() ? WEFT_FLAG_PRECISE : 0));
  return output;
}

Value Norm(weft_norm norm, const Module& module, Value x, size_t groups, float epsilon,
           uint32_t bias_id) {
  return x.graph->Node(x.width, weft_define_norm, norm, groups, epsilon, x.id,
                       module["weight"].Vector(x.width).id, bias_id);
}

Value Embed(Graph& graph, const Matrix& table, External indices) {
  return graph.Node(table.inputs, weft_define_embedding, table.weights.get(), graph.Input(indices));
}

}  // namespace

Module Module::operator[](std::string_view child) const {
  return {graph, checkpoint, Concat(name, name.empty() ? "" : ".", child)};
}

Value Project(const Module& matrix, Value x, MatrixSpec spec) {
  spec.inputs = x.width;
  const Matrix packed = Pack(matrix, spec);
  return FullyConnected(x, packed, WEFT_INVALID_VALUE_ID, x.graph->Internal(packed.outputs));
}

Value Linear(const Module& module, Value x, size_t outputs, bool transposed) {
  const Matrix packed =
      Pack(module["weight"], {.outputs = outputs, .inputs = x.width, .transposed = transposed});
  const uint32_t bias_id = OptionalVector(module["bias"], packed.outputs);
  return FullyConnected(x, packed, bias_id, x.graph->Internal(packed.outputs));
}

Value RmsNorm(const Module& module, Value x, float epsilon) {
  return Norm(weft_norm_rms, module, x, 1, epsilon, WEFT_INVALID_VALUE_ID);
}

Value GroupNorm(const Module& module, Value x, size_t groups, float epsilon) {
  return Norm(weft_norm_layer, module, x, groups, epsilon, module["bias"].Vector(x.width).id);
}

Value EmbedPositions(const Module& module, size_t positions, size_t width) {
  const Matrix table = Pack(module["weight"], {positions, width, MatrixRole::kSensitive});
  return Embed(*module.graph, table, kPositions);
}

Embeddings::Embeddings(const Module& embedding, const Module& head, size_t width, bool tied)
    : graph_(embedding.graph),
      embedding_(
          Pack(embedding["weight"],
               {.inputs = width, .role = tied ? MatrixRole::kOutput : MatrixRole::kOrdinary})),
      head_(tied ? embedding_
                 : Pack(head["weight"], {embedding_.outputs, width, MatrixRole::kOutput})) {}

Value Embeddings::EmbedTokens() const { return Embed(*graph_, embedding_, kTokens); }

Value Embeddings::Logits(Value x) const {
  return FullyConnected(x, head_, WEFT_INVALID_VALUE_ID, graph_->Logits(head_.outputs));
}

}  // namespace weft::models
