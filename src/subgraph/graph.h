// Values and the nodes between them: what a subgraph records and a runtime is made from.
#pragma once

#include <cstdint>
#include <memory>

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
  OpPtr op;
  ValueIds inputs;
  ValueIds outputs;
  uint32_t flags = 0;  // As defined; the op has taken them in.
};

// Nodes are in the order of execution, and each value has at most one producer.
struct Graph {
  Vector<Value> values;
  Vector<Node> nodes;
};

}  // namespace weft
