// A rule that merges a node into another leaves it without an op.
#include "src/subgraph/fusion.h"

#include <algorithm>

#include "src/operators/factories.h"

namespace weft {
namespace {

// Moves each elementwise node into its only reader, if that is elementwise too.
void ChainElementwiseNodes(Graph& graph) {
  Vector<size_t> reads(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const uint32_t id : node.inputs) {
      if (id != WEFT_INVALID_VALUE_ID) ++reads[id];
    }
  }
  Vector<Node*> producers(graph.values.size());
  for (Node& consumer : graph.nodes) {
    for (const uint32_t id : ValueIds(consumer.inputs)) {
      if (id == WEFT_INVALID_VALUE_ID || producers[id] == nullptr) continue;
      Node& producer = *producers[id];
      const Value& link = graph.values[id];
      // A result that broadcasts along new axes would be computed again for each of their indices.
      if (link.role != Value::Role::kInternal ||
          link.tensor.shape.rank() != graph.values[consumer.outputs[0]].tensor.shape.rank() ||
          reads[id] != static_cast<size_t>(std::ranges::count(consumer.inputs, id))) {
        continue;
      }
      uint32_t fed_inputs = 0;
      for (size_t i = 0; i < consumer.inputs.size(); ++i) {
        if (consumer.inputs[i] == id) fed_inputs |= 1U << i;
      }
      if (OpPtr chain = ChainElementwise(*producer.op, *consumer.op, fed_inputs)) {
        std::erase(consumer.inputs, id);
        consumer.inputs.insert(consumer.inputs.begin(), producer.inputs.begin(),
                               producer.inputs.end());
        consumer.op = std::move(chain);
        producer.op = nullptr;
      }
    }
    producers[consumer.outputs[0]] = &consumer;
  }
}

// Moves each fully connected node into an earlier one that reads the same input.
void GroupFullyConnectedNodes(Graph& graph) {
  const auto is_computed = [&](uint32_t id) {
    return id != WEFT_INVALID_VALUE_ID && graph.values[id].computed();
  };
  Vector<Vector<Node*>> readers(graph.values.size());
  for (Node& node : graph.nodes) {
    const auto biases = std::span(node.inputs).subspan(1);
    // A computed bias might not be ready that early.
    if (node.op == nullptr || std::ranges::any_of(biases, is_computed)) continue;
    for (Node* earlier : readers[node.inputs[0]]) {
      if (OpPtr group = GroupFullyConnected(*earlier->op, *node.op)) {
        earlier->inputs.insert(earlier->inputs.end(), biases.begin(), biases.end());
        earlier->outputs.insert(earlier->outputs.end(), node.outputs.begin(), node.outputs.end());
        earlier->op = std::move(group);
        node.op = nullptr;
        break;
      }
    }
    if (node.op != nullptr) readers[node.inputs[0]].push_back(&node);
  }
}

}  // namespace

void Fuse(Graph& graph) {
  ChainElementwiseNodes(graph);
  GroupFullyConnectedNodes(graph);
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

}  // namespace weft
