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
    if (consumer.outputs.empty()) continue;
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
        consumer.Absorb(producer, std::move(chain));
      }
    }
    for (const uint32_t id : consumer.outputs) producers[id] = &consumer;
  }
}

// The format that every reader prepares a value's rows in, or null.
Vector<const ActivationFormat*> FindPreparedFormats(const Graph& graph) {
  Vector<const ActivationFormat*> formats(graph.values.size());
  Vector<bool> read(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const uint32_t id = node.inputs[i];
      if (id == WEFT_INVALID_VALUE_ID || graph.values[id].role != Value::Role::kInternal) continue;
      const ActivationFormat* format = i == 0 ? PreparedFormatOf(*node.op) : nullptr;
      formats[id] = !read[id] || formats[id] == format ? format : nullptr;
      read[id] = true;
    }
  }
  return formats;
}

// Moves the quantization of activations into the node that computes them, where only fully
// connected nodes read them.
void PrepareRowsInProducers(Graph& graph) {
  Vector<const ActivationFormat*> formats = FindPreparedFormats(graph);
  for (Node& node : graph.nodes) {
    if (!node.inputs.empty() && node.inputs[0] != WEFT_INVALID_VALUE_ID &&
        formats[node.inputs[0]] != nullptr) {
      node.op = ReadPreparedRows(*node.op);
    }
    for (const uint32_t id : node.outputs) {
      if (formats[id] == nullptr) continue;
      if (OpPtr preparing = WritePreparedRows(node.op, *formats[id])) {
        node.op = std::move(preparing);
      } else {
        formats[id] = nullptr;
      }
    }
  }
}

// Moves each fully connected node into the first one that runs after all of its inputs are ready.
void GroupFullyConnectedNodes(Graph& graph) {
  // Moving a node far would keep its output alive for long.
  constexpr size_t kMaxDistance = 8;
  Vector<size_t> ready_at(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    size_t host = index - std::min(index, kMaxDistance);
    for (const uint32_t id : node.inputs) {
      if (id != WEFT_INVALID_VALUE_ID) host = std::max(host, ready_at[id]);
    }
    for (; host < index; ++host) {
      Node& earlier = graph.nodes[host];
      if (earlier.op == nullptr) continue;
      if (OpPtr group = GroupFullyConnected(*earlier.op, *node.op)) {
        earlier.inputs.insert(earlier.inputs.end(), node.inputs.begin(), node.inputs.end());
        earlier.outputs.insert(earlier.outputs.end(), node.outputs.begin(), node.outputs.end());
        earlier.Absorb(node, std::move(group));
        break;
      }
    }
    for (const uint32_t id : node.outputs) ready_at[id] = host + 1;
  }
}

}  // namespace

void Fuse(Graph& graph) {
  for (const auto rule :
       {ChainElementwiseNodes, PrepareRowsInProducers, GroupFullyConnectedNodes}) {
    rule(graph);
    std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
  }
}

}  // namespace weft
