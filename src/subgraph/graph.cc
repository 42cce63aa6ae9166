#include "src/subgraph/graph.h"

namespace weft {

void Node::Absorb(Node& other, OpPtr fused) {
  op = std::move(fused);
  other.op = nullptr;
  origins.insert(origins.end(), other.origins.begin(), other.origins.end());
  std::ranges::sort(origins);
}

std::string Node::Label() const {
  std::string text = origins.size() == 1 ? "node " : "nodes ";
  for (const uint32_t origin : origins) text += Concat(origin == origins[0] ? "" : ", ", origin);
  return text;
}

void Graph::FailAt(const Node& node, const Error& error) const {
  std::string operands;
  for (const uint32_t id : node.inputs) {
    if (id == WEFT_INVALID_VALUE_ID) continue;
    const Tensor& tensor = values[id].tensor;
    operands += Concat(operands.empty() ? "; it reads value " : ", value ", id, " of ",
                       tensor.datatype, " ", tensor.shape);
  }
  Fail(error.status(), node.Label(), ": ", error.what(), operands);
}

}  // namespace weft
