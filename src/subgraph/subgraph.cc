#include "src/subgraph/subgraph.h"

#include <algorithm>
#include <cstring>

using namespace weft;

namespace {

constexpr uint32_t kMaxExternalIds = 1U << 20;

Value::Role RoleOf(bool has_data, uint32_t external_id, uint32_t flags) {
  RequireFlags(flags, WEFT_VALUE_FLAG_EXTERNAL_INPUT | WEFT_VALUE_FLAG_EXTERNAL_OUTPUT);
  if (flags == 0) return has_data ? Value::Role::kStatic : Value::Role::kInternal;
  Require(external_id != WEFT_INVALID_VALUE_ID, "an external value needs an external id");
  Require(!has_data, "an external value cannot have static data");
  if (flags == WEFT_VALUE_FLAG_EXTERNAL_INPUT) return Value::Role::kInput;
  Require(flags == WEFT_VALUE_FLAG_EXTERNAL_OUTPUT, "a value cannot be both input and output");
  return Value::Role::kOutput;
}

}  // namespace

weft_subgraph::weft_subgraph(uint32_t external_ids) : external_ids_(external_ids) {
  Require(external_ids <= kMaxExternalIds, external_ids, " external ids are over the limit of ",
          kMaxExternalIds);
  graph_.values.resize(external_ids);
}

const Value& weft_subgraph::GetValue(uint32_t id) const {
  Require(id < graph_.values.size() && graph_.values[id].role != Value::Role::kUndefined, "value ",
          id, " is not defined");
  return graph_.values[id];
}

uint32_t weft_subgraph::DefineValue(const Tensor& tensor, const void* data, uint32_t external_id,
                                    uint32_t flags) {
  const size_t bytes = tensor.DenseBytes();
  Value value = {.role = RoleOf(data != nullptr, external_id, flags), .tensor = tensor};
  value.available = !value.computed();
  value.tensor.computed = value.computed();
  if (data != nullptr && bytes > 0) {
    value.static_data = MakeShared<Buffer>(bytes);
    value.tensor.data = value.static_data->data();
    std::memcpy(value.tensor.data, data, bytes);
  }
  if (external_id == WEFT_INVALID_VALUE_ID) {
    graph_.values.push_back(std::move(value));
    return static_cast<uint32_t>(graph_.values.size() - 1);
  }
  Require(external_id < external_ids_, "the external id ", external_id, " is outside the ",
          external_ids_, " reserved");
  Require(graph_.values[external_id].role == Value::Role::kUndefined, "value ", external_id,
          " is already defined");
  graph_.values[external_id] = std::move(value);
  return external_id;
}

void weft_subgraph::MarkOutput(uint32_t id) {
  Require(GetValue(id).computed(), "value ", id, " cannot be an output: it is static or an input");
  graph_.values[id].role = Value::Role::kOutput;
}

void weft_subgraph::AddNode(OpPtr op, std::span<const uint32_t> inputs,
                            std::span<const uint32_t> outputs, uint32_t flags) {
  Operands operands;  // Copies, so that a failure changes no value.
  Tensor* next = operands.tensors.data();
  for (const uint32_t id : inputs) {
    if (id != WEFT_INVALID_VALUE_ID) {
      Require(GetValue(id).available, op->name(), ": no earlier node produces value ", id);
      *next = GetValue(id).tensor;
    }
    ++next;
  }
  for (const uint32_t id : outputs) {
    Require(!GetValue(id).available && std::ranges::count(outputs, id) == 1, op->name(), ": value ",
            id, " cannot be an output: it is static, an input, or already produced");
    *next++ = GetValue(id).tensor;
  }
  Step step = {.op = op.get()};
  operands.Attach(step, inputs.size(), outputs.size());
  Node node = {.op = std::move(op),
               .inputs = ValueIds(inputs.begin(), inputs.end()),
               .outputs = ValueIds(outputs.begin(), outputs.end()),
               .flags = flags,
               .origins = {static_cast<uint32_t>(graph_.nodes.size())}};
  graph_.AtNode(node, [&] { step.Reshape(); });

  graph_.nodes.push_back(std::move(node));
  for (size_t i = 0; i < outputs.size(); ++i) {
    graph_.values[outputs[i]].tensor = step.Out(i);
    graph_.values[outputs[i]].available = true;
  }
}

weft_status weft_create_subgraph(uint32_t external_value_ids, uint32_t flags,
                                 weft_subgraph_t* subgraph_out) {
  return Guard([&] {
    weft_subgraph_t& result = Deref(subgraph_out, "subgraph_out");
    RequireFlags(flags);
    result = new weft_subgraph(external_value_ids);
  });
}

weft_status weft_delete_subgraph(weft_subgraph_t subgraph) {
  delete subgraph;
  return weft_status_success;
}

weft_status weft_define_tensor_value(weft_subgraph_t subgraph, weft_datatype datatype,
                                     size_t num_dims, const size_t* dims, const void* data,
                                     uint32_t external_id, uint32_t flags, uint32_t* id_out) {
  return Guard([&] {
    uint32_t& id = Deref(id_out, "id_out");
    id = Deref(subgraph, "the subgraph")
             .DefineValue(Tensor(datatype, Shape(num_dims, dims)), data, external_id, flags);
  });
}

weft_status weft_get_value_info(weft_subgraph_t subgraph, uint32_t id, weft_datatype* datatype_out,
                                size_t* num_dims, size_t* dims) {
  return Guard([&] {
    const Tensor& tensor = Deref(subgraph, "the subgraph").GetValue(id).tensor;
    weft_datatype& datatype = Deref(datatype_out, "datatype_out");
    size_t& rank = Deref(num_dims, "num_dims");
    std::ranges::copy(tensor.shape.dims(), &Deref(dims, "dims"));
    rank = tensor.shape.rank();
    datatype = tensor.datatype;
  });
}

weft_status weft_mark_external_output(weft_subgraph_t subgraph, uint32_t id) {
  return Guard([&] { Deref(subgraph, "the subgraph").MarkOutput(id); });
}
