#include "src/subgraph/runtime.h"

#include <algorithm>

#include "src/subgraph/fusion.h"
#include "src/subgraph/subgraph.h"
#include "src/subgraph/workspace.h"

using namespace weft;

weft_runtime::weft_runtime(Graph graph, std::shared_ptr<Buffer> arena, pthreadpool_t pool,
                           bool profiled)
    : graph_(std::move(graph)),
      pool_(pool),
      profiles_(profiled ? graph_.nodes.size() : 0),
      bound_(graph_.values.size()),
      allocations_(graph_.values.size() + graph_.nodes.size()),
      peaks_(allocations_.size() + 1),
      planned_peaks_(peaks_),
      arena_(std::move(arena)) {
  worker_memory_.Reserve(ThreadCount(pool), 0);
  for (uint32_t id = 0; id < graph_.values.size(); ++id) {
    const Value& value = graph_.values[id];
    Require(value.available || !value.external(), "no node produces the external output ", id);
    placements_.push_back({.owner = id});
  }

  operands_.reserve(graph_.nodes.size() * (kMaxInputs + kMaxOutputs));  // Steps point into it.
  const auto add_operands = [&](const ValueIds& ids) {
    for (const uint32_t id : ids) {
      operands_.push_back(id == WEFT_INVALID_VALUE_ID ? &absent_ : &graph_.values[id].tensor);
    }
    return std::span(operands_).last(ids.size());
  };
  for (const Node& node : graph_.nodes) {
    steps_.push_back({.op = node.op.get(),
                      .inputs = add_operands(node.inputs),
                      .outputs = add_operands(node.outputs),
                      .threads = worker_memory_.workers()});
    PlaceViews(node);
  }
  FindLifetimes();
  Reshape();
}

void weft_runtime::PlaceViews(const Node& node) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const View view = node.op->ViewOf(i);
    if (view == View::kNone || graph_.values[node.outputs[i]].external()) return;
    if (view == View::kDense && placements_[node.inputs[0]].strided) return;
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Placement& input = placements_[node.inputs[0]];
    placements_[node.outputs[i]] = {
        .owner = input.owner, .strided = input.strided || node.op->ViewOf(i) == View::kStrided};
  }
}

void weft_runtime::FindLifetimes() {
  for (size_t step = 0; step < steps_.size(); ++step) {
    allocations_[ScratchIndex(step)] = {step, step};
    for (const uint32_t id : graph_.nodes[step].outputs) allocations_[id] = {step, step};
    for (const uint32_t id : graph_.nodes[step].inputs) {
      if (id != WEFT_INVALID_VALUE_ID) allocations_[placements_[id].owner].last_step = step;
    }
  }
}

const Value& weft_runtime::External(uint32_t id) const {
  Require(id < graph_.values.size() && graph_.values[id].external(), "value ", id,
          " is not external");
  return graph_.values[id];
}

void weft_runtime::ReshapeInput(uint32_t id, const Shape& shape) {
  Require(External(id).role == Value::Role::kInput, "value ", id,
          " is an output, whose shape is inferred");
  graph_.values[id].tensor.Reshape(shape);
  stage_ = Stage::kInputsChanged;
}

const Shape& weft_runtime::ExternalShape(uint32_t id) const {
  if (External(id).role == Value::Role::kOutput && stage_ == Stage::kInputsChanged) {
    Fail(weft_status_invalid_state, "the shape of output ", id, " needs weft_reshape_runtime");
  }
  return External(id).tensor.shape;
}

weft_status weft_runtime::ReshapeNode(size_t index) {
  Step& step = steps_[index];
  const Node& node = graph_.nodes[index];
  graph_.AtNode(node, [&] { step.Reshape(); });

  bool grew = false;
  const auto raise = [&](size_t& mark, size_t bytes) {
    grew |= bytes > mark;
    mark = std::max(mark, bytes);
  };
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const uint32_t id = node.outputs[i];
    Placement& placement = placements_[id];
    if (placement.owner == id) {
      raise(peaks_[id], step.Out(i).DenseBytes());
      continue;
    }
    step.plan = {};
    placement.offset = placements_[node.inputs[0]].offset + step.op->ViewOffsetBytes(step, i);
    if (placement.strided) step.outputs[i]->row_stride = step.In(0).row_stride;
  }
  raise(peaks_[ScratchIndex(index)], step.plan.scratch_bytes);
  raise(peaks_.back(), step.plan.worker_scratch_bytes);
  return grew ? weft_status_reallocation_required : weft_status_success;
}

void weft_runtime::Reshape() {
  stage_ = Stage::kInputsChanged;
  try {
    for (size_t index = 0; index < steps_.size(); ++index) ReshapeNode(index);
    if (peaks_ != planned_peaks_) AllocateArena();
  } catch (...) {
    peaks_ = planned_peaks_;  // The sizes of a failed attempt must not burden the next one.
    throw;
  }
  stage_ = Stage::kReshaped;
}

bool weft_runtime::InArena(size_t allocation) const {
  return allocation >= graph_.values.size() ||
         graph_.values[allocation].role == Value::Role::kInternal;
}

void weft_runtime::AllocateArena() {
  Vector<Allocation> planned = allocations_;  // A failure must leave the last plan whole.
  for (size_t i = 0; i < planned.size(); ++i) planned[i].bytes = InArena(i) ? peaks_[i] : 0;
  const size_t bytes = PlanArena(planned);
  worker_memory_.Reserve(worker_memory_.workers(), peaks_.back());
  if (bytes > arena_->size()) *arena_ = Buffer(bytes);
  allocations_ = std::move(planned);
  arena_bytes_ = bytes;
  planned_peaks_ = peaks_;
}

void weft_runtime::PointAtData() {
  const auto address = [&](size_t index) { return arena_->data() + allocations_[index].offset; };
  for (size_t id = 0; id < graph_.values.size(); ++id) {
    const Placement& placement = placements_[id];
    std::byte* owner = InArena(placement.owner) ? address(placement.owner)
                                                : graph_.values[placement.owner].tensor.data;
    graph_.values[id].tensor.data = owner == nullptr ? nullptr : owner + placement.offset;
  }
  for (size_t step = 0; step < steps_.size(); ++step) {
    steps_[step].scratch = address(ScratchIndex(step));
  }
  arena_in_use_ = arena_->data();
}

void weft_runtime::ValidateBindings(std::span<const weft_external_value> bindings) {
  std::ranges::fill(bound_, 0);
  for (const weft_external_value& binding : bindings) {
    const Shape& shape = External(binding.id).tensor.shape;
    Require(binding.data != nullptr || shape.elements() == 0, "the buffer of external value ",
            binding.id, ", of shape ", shape, ", is null");
    Require(bound_[binding.id]++ == 0, "external value ", binding.id, " is bound twice");
  }
  for (size_t id = 0; id < graph_.values.size(); ++id) {
    if (graph_.values[id].external() && bound_[id] == 0) {
      Fail(weft_status_invalid_state, "external value ", id, " is not bound");
    }
  }
}

void weft_runtime::Setup(std::span<const weft_external_value> bindings) {
  if (stage_ == Stage::kInputsChanged) {
    Fail(weft_status_invalid_state, "setup needs weft_reshape_runtime after a change of shape");
  }
  ValidateBindings(bindings);
  for (size_t i = 0; i < steps_.size(); ++i) {
    graph_.AtNode(graph_.nodes[i], [&] { steps_[i].CheckSetup(); });
  }

  for (const weft_external_value& binding : bindings) {
    graph_.values[binding.id].tensor.data = static_cast<std::byte*>(binding.data);
  }
  PointAtData();
  stage_ = Stage::kReady;
}

void weft_runtime::Invoke() {
  if (stage_ != Stage::kReady) {
    Fail(weft_status_invalid_state, "invoking needs a setup after the last reshape");
  }
  if (arena_in_use_ != arena_->data()) PointAtData();
  for (size_t i = 0; i < steps_.size(); ++i) {
    graph_.AtNode(graph_.nodes[i], [&] { steps_[i].CheckData(); });
  }
  Execute(steps_, worker_memory_, pool_, profiles_);
}

weft_status weft_create_workspace(weft_workspace_t* workspace_out) {
  return Guard([&] {
    weft_workspace_t& result = Deref(workspace_out, "workspace_out");
    result = new weft_workspace;
  });
}

weft_status weft_release_workspace(weft_workspace_t workspace) {
  delete workspace;
  return weft_status_success;
}

weft_status weft_create_runtime_in_workspace(weft_subgraph_t subgraph, weft_workspace_t workspace,
                                             pthreadpool_t pool, uint32_t flags,
                                             weft_runtime_t* runtime_out) {
  return Guard([&] {
    weft_runtime_t& result = Deref(runtime_out, "runtime_out");
    RequireFlags(flags, WEFT_FLAG_NO_FUSION | WEFT_FLAG_PROFILE);
    Graph graph = Deref(subgraph, "the subgraph").graph();
    if ((flags & WEFT_FLAG_NO_FUSION) == 0) Fuse(graph);
    result = new weft_runtime(std::move(graph),
                              workspace == nullptr ? MakeShared<Buffer>() : workspace->arena, pool,
                              (flags & WEFT_FLAG_PROFILE) != 0);
  });
}

weft_status weft_create_runtime(weft_subgraph_t subgraph, pthreadpool_t pool, uint32_t flags,
                                weft_runtime_t* runtime_out) {
  return weft_create_runtime_in_workspace(subgraph, nullptr, pool, flags, runtime_out);
}

weft_status weft_delete_runtime(weft_runtime_t runtime) {
  delete runtime;
  return weft_status_success;
}

weft_status weft_reshape_external_value(weft_runtime_t runtime, uint32_t external_id,
                                        size_t num_dims, const size_t* dims) {
  return Guard(
      [&] { Deref(runtime, "the runtime").ReshapeInput(external_id, Shape(num_dims, dims)); });
}

weft_status weft_reshape_runtime(weft_runtime_t runtime) {
  return Guard([&] { Deref(runtime, "the runtime").Reshape(); });
}

weft_status weft_get_external_value_shape(weft_runtime_t runtime, uint32_t external_id,
                                          size_t* num_dims, size_t* dims) {
  return Guard([&] {
    const Shape& shape = Deref(runtime, "the runtime").ExternalShape(external_id);
    size_t& rank = Deref(num_dims, "num_dims");
    std::ranges::copy(shape.dims(), &Deref(dims, "dims"));
    rank = shape.rank();
  });
}

weft_status weft_setup_runtime(weft_runtime_t runtime, size_t num_external_values,
                               const weft_external_value* external_values) {
  return Guard([&] {
    Require(num_external_values == 0 || external_values != nullptr, "external_values is null");
    Deref(runtime, "the runtime").Setup({external_values, num_external_values});
  });
}

weft_status weft_invoke_runtime(weft_runtime_t runtime) {
  return Guard([&] { Deref(runtime, "the runtime").Invoke(); });
}
