// What users can learn about a subgraph or a runtime: sizes, kernels, timings and pictures.
#include <cstring>

#include "src/subgraph/runtime.h"
#include "src/subgraph/subgraph.h"

using namespace weft;

namespace {

std::string ValueLabel(const Graph& graph, uint32_t id) {
  const Tensor& tensor = graph.values[id].tensor;
  return Concat("label=\"value ", id, "\\n", tensor.datatype, " ", tensor.shape, "\"");
}

// Custom nodes have names of the user's choosing.
std::string Escaped(std::string_view name) {
  std::string text;
  for (const char letter : name) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  return text;
}

// Nodes are boxes, and internal values label the edges between them.
std::string ToDot(const Graph& graph) {
  std::string text = "digraph weft {\n";
  Vector<size_t> producers(graph.values.size());
  for (uint32_t id = 0; id < graph.values.size(); ++id) {
    const Value& value = graph.values[id];
    if (value.external()) text += Concat("  v", id, " [", ValueLabel(graph, id), "];\n");
    if (value.role == Value::Role::kStatic) {
      text += Concat("  v", id, " [shape=plain ", ValueLabel(graph, id), "];\n");
    }
  }
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    std::string name = node.op->name();
    node.op->AppendKernels(name);
    text +=
        Concat("  n", index, " [shape=box label=\"", node.Label(), "\\n", Escaped(name), "\"];\n");
    for (const uint32_t id : node.inputs) {
      if (id == WEFT_INVALID_VALUE_ID) continue;
      text +=
          graph.values[id].role == Value::Role::kInternal
              ? Concat("  n", producers[id], " -> n", index, " [", ValueLabel(graph, id), "];\n")
              : Concat("  v", id, " -> n", index, ";\n");
    }
    for (const uint32_t id : node.outputs) {
      producers[id] = index;
      if (graph.values[id].external()) text += Concat("  n", index, " -> v", id, ";\n");
    }
  }
  return text + "}\n";
}

void Print(const Graph& graph, size_t capacity, char* text, size_t* size_out) {
  const std::string dot = ToDot(graph);
  const size_t size = Deref(size_out, "size_out") = dot.size() + 1;
  if (size > capacity) {
    Fail(weft_status_reallocation_required, "the text needs ", size, " bytes, not ", capacity);
  }
  std::memcpy(&Deref(text, "text"), dot.c_str(), size);
}

}  // namespace

weft_status weft_print_subgraph(weft_subgraph_t subgraph, size_t capacity, char* text,
                                size_t* size_out) {
  return Guard([&] { Print(Deref(subgraph, "the subgraph").graph(), capacity, text, size_out); });
}

weft_status weft_print_runtime(weft_runtime_t runtime, size_t capacity, char* text,
                               size_t* size_out) {
  return Guard([&] { Print(Deref(runtime, "the runtime").graph(), capacity, text, size_out); });
}

weft_status weft_get_runtime_info(weft_runtime_t runtime, weft_runtime_info* info_out) {
  return Guard([&] {
    Deref(info_out, "info_out") = {.num_nodes = Deref(runtime, "the runtime").steps().size(),
                                   .arena_bytes = runtime->arena_bytes(),
                                   .workspace_bytes = runtime->workspace_bytes()};
  });
}

weft_status weft_get_node_info(weft_runtime_t runtime, size_t index, weft_node_info* info_out) {
  return Guard([&] {
    const std::span<const Step> steps = Deref(runtime, "the runtime").steps();
    Require(index < steps.size(), "node ", index, " is outside the runtime's ", steps.size());
    const Step& step = steps[index];
    std::string kernels = weft_get_isa();
    step.op->AppendKernels(kernels);

    weft_node_info& info = Deref(info_out, "info_out") = {.name = step.op->name()};
    kernels.copy(info.kernels, sizeof(info.kernels) - 1);
    for (const size_t tasks : step.plan.tasks) {
      if (tasks != Plan::kCountLater) info.tasks = std::max(info.tasks, tasks);
    }
    if (runtime->profiles().empty()) return;
    const StepProfile& profile = runtime->profiles()[index];
    info.tasks = std::max(info.tasks, profile.counted_tasks);
    info.nanoseconds = profile.nanoseconds;
    info.idle_nanoseconds = profile.nanoseconds -
                            std::min(profile.nanoseconds, profile.busy_nanoseconds / step.threads);
    info.operations = profile.work.operations;
    info.bytes = profile.work.bytes;
  });
}

weft_status weft_reset_runtime_profile(weft_runtime_t runtime) {
  return Guard([&] { std::ranges::fill(Deref(runtime, "the runtime").profiles(), StepProfile{}); });
}
