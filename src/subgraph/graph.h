// Values and the nodes between them: what a subgraph records and a runtime is made from.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "src/operators/op.h"

namespace weft {

struct Value {
  enum class Role { kUndefined, kStatic, kInput, kOutput, kInternal };

  bool external() const { return role == Role::kInput || role == Role::kOutput; }
  bool computed() const { return role == Role::kOutput || role == Role::kInternal; }

  Role role = Role::kUndefined;
  bool available = false;  // Whether the next node may read it.
  Tensor tensor;
  std::shared_ptr<const Buffer> static_data;
};

using ValueIds = Vector<uint32_t>;

// An optional input that is left out is WEFT_INVALID_VALUE_ID.
struct Node {
  // Takes the place of both nodes, and leaves `other` without an op.
  void Absorb(Node& other, OpPtr fused);
  std::string Label() const;

  OpPtr op;
  ValueIds inputs;
  ValueIds outputs;
  uint32_t flags = 0;        // As defined; the op has taken them in.
  Vector<uint32_t> origins;  // The defined nodes that this one stands for.
};

// Nodes are in the order of execution, and each value has at most one producer.
struct Graph {
  // Runs `action`, naming the node and what it reads in a failure.
  void AtNode(const Node& node, const auto& action) const {
    try {
      action();
    } catch (const Error& error) {
      FailAt(node, error);
    }
  }
  [[noreturn]] void FailAt(const Node& node, const Error& error) const;

  Vector<Value> values;
  Vector<Node> nodes;
};

}  // namespace weft
