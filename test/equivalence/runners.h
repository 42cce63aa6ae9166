// Runs layers as operators and as nodes. Any failure is thrown, as by Check.
#pragma once

#include "test/equivalence/layer.h"

namespace weft {

// Fresh arrays of the expected shapes.
Arrays OutputsFor(const Layer& layer, const Expected& expected);

// Reshapes, sets up and runs `op`, which is created first if it is null. Returns the outputs.
Arrays RunOperator(const Layer& layer, Call call, OperatorOwner& op);
Arrays RunOperator(const Layer& layer, const Call& call);

class GraphBuilder {
 public:
  GraphBuilder();
  // One node, whose operands are all external.
  GraphBuilder(const Layer& layer, const Arrays& inputs);

  // These define a value, or return kNoValue for an absent array.
  uint32_t Input(const Array& example);
  uint32_t Static(const Array& array);
  uint32_t Internal(weft_datatype type = kF32);
  uint32_t Output(weft_datatype type = kF32);

  // Adds a node with new outputs, and returns those.
  Ids AddInternal(const Layer& layer, const Ids& inputs);
  Ids AddOutput(const Layer& layer, const Ids& inputs);

  weft_subgraph_t subgraph() const { return subgraph_; }

 private:
  friend class GraphRunner;

  uint32_t Define(weft_datatype type, const Dims& dims, const void* data, uint32_t flags);
  Ids Add(const Layer& layer, const Ids& inputs, uint32_t (GraphBuilder::*define)(weft_datatype));

  SubgraphOwner subgraph_;
  uint32_t next_external_id_ = 0;
  Ids inputs_;
  std::vector<std::pair<uint32_t, weft_datatype>> outputs_;
};

// A runtime. Its inputs and outputs are listed in the order of their definition.
class GraphRunner {
 public:
  explicit GraphRunner(const GraphBuilder& graph, pthreadpool_t pool = nullptr, uint32_t flags = 0,
                       weft_workspace_t workspace = nullptr);

  void Reshape(const Arrays& inputs);
  // These return fresh outputs, of the shapes that the runtime reports.
  Arrays Setup(const Arrays& inputs);
  Arrays Invoke(const Arrays& inputs);

  weft_runtime_t runtime() const { return runtime_; }

 private:
  RuntimeOwner runtime_;
  Ids inputs_;
  std::vector<std::pair<uint32_t, weft_datatype>> outputs_;
};

}  // namespace weft
