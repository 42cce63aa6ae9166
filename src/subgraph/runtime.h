#pragma once

#include <span>

#include "src/operators/executor.h"
#include "src/subgraph/graph.h"
#include "src/subgraph/planner.h"

struct weft_runtime : weft::Allocated {  // NOLINT(readability-identifier-naming): the C name
 public:
  weft_runtime(weft::Graph graph, pthreadpool_t pool);

  const weft::Graph& graph() const { return graph_; }
  size_t arena_bytes() const { return arena_.size(); }

  void ReshapeInput(uint32_t id, const weft::Shape& shape);
  const weft::Shape& ExternalShape(uint32_t id) const;

  // Shapes one node's outputs. Returns weft_status_reallocation_required if they, or its scratch,
  // outgrow every size that they have had.
  weft_status ReshapeNode(size_t index);
  void Reshape();
  void Setup(std::span<const weft_external_value> bindings);
  void Invoke() const;

 private:
  enum class Stage { kInputsChanged, kReshaped, kReady };

  // Where a value's data lies: in its own memory, or inside another value's.
  struct Placement {
    uint32_t owner;
    size_t offset = 0;
    bool strided = false;
  };

  const weft::Value& External(uint32_t id) const;
  void PlaceViews(const weft::Node& node);
  void FindLifetimes();
  void AllocateArena();
  void ValidateBindings(std::span<const weft_external_value> bindings);
  size_t ScratchIndex(size_t step) const { return graph_.values.size() + step; }

  weft::Graph graph_;
  pthreadpool_t pool_;
  Stage stage_ = Stage::kInputsChanged;

  weft::Tensor absent_;
  weft::Vector<weft::Tensor*> operands_;
  weft::Vector<weft::Step> steps_;  // One for each node.
  weft::Vector<Placement> placements_;
  weft::Vector<uint8_t> bound_;  // Scratch for ValidateBindings.

  // For each value, then for each step's scratch.
  weft::Vector<weft::Allocation> allocations_;
  // The most bytes that each of those, and last a worker's scratch, has needed.
  weft::Vector<size_t> peaks_;
  weft::Vector<size_t> planned_peaks_;  // As they were when the arena was planned.
  weft::WorkerMemory worker_memory_;
  weft::Buffer arena_;
};
