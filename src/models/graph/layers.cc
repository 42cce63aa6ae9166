#include "src/models/graph/layers.h"

#include <cmath>
#include <cstdint>
#include <numeric>

#include "src/base/arithmetic.h"
#include "src/base/error.h"

namespace weft::models {
namespace {

uint32_t FlagsOf(const Graph& graph) { return graph.precise() ? WEFT_FLAG_PRECISE : 0; }

}  // namespace

Module Module::operator[](std::string_view child) const {
  return {graph, loader, Concat(name, name.empty() || name.ends_with('_') ? "" : ".", child)};
}

std::vector<float> Module::Floats(size_t count) const {
  return loader.ReadFloats(name + ".weight", count);
}

Matrices Module::Pack(size_t outputs, size_t inputs, size_t count) const {
  return loader.Pack(name + ".weight", outputs, inputs, count);
}

Value Module::BiasOf(const Dims& shape) const {
  const size_t count = std::accumulate(shape.begin(), shape.end(), size_t{1}, CheckedProduct);
  return graph.Constant(shape, loader.ReadFloats(name + ".bias", count).data());
}

Value Module::OptionalBias(const Dims& shape) const {
  return loader.checkpoint().Has(name + ".bias") ? BiasOf(shape) : Value();
}

Value Project(Graph& graph, Value x, const Weights& weights, Value bias) {
  return Linear(x, weights, bias, FlagsOf(graph));
}

Value Linear(const Module& module, Value x, size_t outputs, Value bias) {
  const Matrices matrix = module.Pack(outputs, x.channels());
  return Project(module.graph, x, matrix.weights[0],
                 bias ? bias : module.OptionalBias({matrix.outputs}));
}

Value Experts(const Module& module, Value x, const Routing& routing, size_t outputs,
              Value mixture) {
  const Matrices matrices = module.Pack(outputs, x.channels(), routing.count);
  std::vector<weft_weights_t> experts;
  experts.reserve(routing.count);
  for (const Weights& weights : matrices.weights) experts.push_back(weights.get());
  return module.graph.Node(x.datatype(), FlagsOf(module.graph), weft_define_experts, experts.size(),
                           experts.data(), x, routing.indices,
                           module.OptionalBias({routing.count, matrices.outputs}), mixture);
}

Value RmsNorm(const Module& module, Value x, float epsilon, size_t heads) {
  const std::vector<float> weight = module.Floats(x.channels() / heads);
  std::vector<float> scale;
  for (size_t head = 0; head < heads; ++head) {
    scale.insert(scale.end(), weight.begin(), weight.end());
  }
  return Normalize(weft_norm_rms, x, epsilon, module.graph.Constant(scale), {}, heads);
}

Value GroupNorm(const Module& module, Value x, size_t groups, float epsilon) {
  const Value scale = module.Vector(x.channels());
  return Normalize(weft_norm_layer, x, epsilon, scale, module.BiasOf({x.channels()}), groups);
}

Value EmbedPositions(const Module& module, size_t positions, size_t width) {
  return Embed(module.graph.Use(kPositions), module.Pack(positions, width).weights[0]);
}

Embeddings::Embeddings(const Module& model, size_t width)
    : head_(model["output"]), embedding_(model["token_embd"].Pack(kAnySize, width)) {}

Value Embeddings::EmbedTokens() const {
  return Embed(head_.graph.Use(kTokens), embedding_.weights[0]);
}

void Embeddings::DefineLogits(Value x, float cap) const {
  Graph& graph = head_.graph;
  const Matrices untied = head_.Exists() ? head_.Pack(vocabulary(), x.channels()) : Matrices{};
  const Weights& weights = (head_.Exists() ? untied : embedding_).weights[0];
  const Value bias = head_.OptionalBias({vocabulary()});
  if (cap == 0) {
    graph.Add(weft_define_fully_connected, -INFINITY, INFINITY, x, weights.get(), bias,
              graph.Use(kLogits), FlagsOf(graph));
  } else {
    graph.Add(weft_define_binary, weft_binary_multiply,
              Tanh(Project(graph, x, weights, bias) / cap), graph.Constant({}, &cap),
              graph.Use(kLogits), 0U);
  }
}

}  // namespace weft::models
