#include "test/equivalence/runners.h"

namespace weft {

Arrays OutputsFor(const Layer& layer, const Expected& expected) {
  Arrays outputs;
  for (const Expected::Output& output : expected.outputs)
    outputs.emplace_back(layer.TypeOf(outputs.size()), output.dims);
  return outputs;
}

Arrays RunOperator(const Layer& layer, Call call, OperatorOwner& op) {
  if (!layer.create) {
    layer.stand_in(call);
    return call.out;
  }
  if (op == nullptr) {
    Check(layer.create(call));
    *op.out() = call.op;
  }
  call.op = op;
  Check(layer.reshape(call));
  Check(layer.setup(call));
  Check(weft_run_operator(op, call.pool));
  return call.out;
}

Arrays RunOperator(const Layer& layer, const Call& call) {
  OperatorOwner op;
  return RunOperator(layer, call, op);
}

GraphBuilder::GraphBuilder() {
  constexpr uint32_t kExternalIds = 200;
  Check(weft_create_subgraph(kExternalIds, 0, subgraph_.out()));
}

GraphBuilder::GraphBuilder(const Layer& layer, const Arrays& inputs) : GraphBuilder() {
  for (const Array& input : inputs) Input(input);
  AddOutput(layer, inputs_);
}

uint32_t GraphBuilder::Define(weft_datatype type, const Dims& dims, const void* data,
                              uint32_t flags) {
  uint32_t id = kNoValue;
  if (type != weft_datatype_invalid) {
    Check(weft_define_tensor_value(subgraph_, type, dims.size(), dims.data(), data,
                                   flags == 0 ? kNoValue : next_external_id_++, flags, &id));
  }
  return id;
}

uint32_t GraphBuilder::Input(const Array& example) {
  return inputs_.emplace_back(
      Define(example.type(), example.dims(), nullptr, WEFT_VALUE_FLAG_EXTERNAL_INPUT));
}

uint32_t GraphBuilder::Static(const Array& array) {
  return Define(array.type(), array.dims(), array.data(), 0);
}

uint32_t GraphBuilder::Internal(weft_datatype type) { return Define(type, {}, nullptr, 0); }

uint32_t GraphBuilder::Output(weft_datatype type) {
  return outputs_.emplace_back(Define(type, {}, nullptr, WEFT_VALUE_FLAG_EXTERNAL_OUTPUT), type)
      .first;
}

Ids GraphBuilder::Add(const Layer& layer, const Ids& inputs,
                      uint32_t (GraphBuilder::*define)(weft_datatype)) {
  Ids outputs(layer.num_outputs);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = (this->*define)(layer.TypeOf(i));
  Check(layer.define({subgraph_, inputs, outputs}));
  return outputs;
}

Ids GraphBuilder::AddInternal(const Layer& layer, const Ids& inputs) {
  return Add(layer, inputs, &GraphBuilder::Internal);
}

Ids GraphBuilder::AddOutput(const Layer& layer, const Ids& inputs) {
  return Add(layer, inputs, &GraphBuilder::Output);
}

GraphRunner::GraphRunner(const GraphBuilder& graph, pthreadpool_t pool, uint32_t flags,
                         weft_workspace_t workspace)
    : inputs_(graph.inputs_), outputs_(graph.outputs_) {
  Check(weft_create_runtime_in_workspace(graph.subgraph(), workspace, pool, flags, runtime_.out()));
}

void GraphRunner::Reshape(const Arrays& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs_[i] == kNoValue) continue;
    const Dims& dims = inputs[i].dims();
    Check(weft_reshape_external_value(runtime_, inputs_[i], dims.size(), dims.data()));
  }
  Check(weft_reshape_runtime(runtime_));
}

Arrays GraphRunner::Setup(const Arrays& inputs) {
  std::vector<weft_external_value> bindings;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs_[i] != kNoValue) bindings.push_back({inputs_[i], inputs[i].data()});
  }
  Arrays outputs;
  for (const auto& [id, type] : outputs_) {
    size_t rank = 0;
    size_t dims[WEFT_MAX_TENSOR_DIMS];
    Check(weft_get_external_value_shape(runtime_, id, &rank, dims));
    bindings.push_back({id, outputs.emplace_back(type, Dims(dims, dims + rank)).data()});
  }
  Check(weft_setup_runtime(runtime_, bindings.size(), bindings.data()));
  return outputs;
}

Arrays GraphRunner::Invoke(const Arrays& inputs) {
  Arrays outputs = Setup(inputs);
  Check(weft_invoke_runtime(runtime_));
  return outputs;
}

}  // namespace weft
