#pragma once

#include <span>

#include "src/operators/executor.h"
#include "src/subgraph/graph.h"
#include "src/subgraph/planner.h"

struct weft_runtime : weft::Allocated {  // NOLINT(readability-identifier-naming): the C name
 public:
  weft_runtime(weft::Graph graph, std::shared_ptr<weft::Buffer> arena, pthreadpool_t pool,
               bool profiled);

  const weft::Graph& graph() const { return graph_; }
  std::span<const weft::Step> steps() const { return steps_; }
  std::span<weft::StepProfile> profiles() { return profiles_; }
  size_t arena_bytes() const { return arena_bytes_; }
  size_t workspace_bytes() const { return arena_->size(); }

  void ReshapeInput(uint32_t id, const weft::Shape& shape);
  const weft::Shape& ExternalShape(uint32_t id) const;

  // Shapes one node's outputs. Returns weft_status_reallocation_required if they, or its scratch,
  // outgrow every size that they have had.
  weft_status ReshapeNode(size_t index);
  void Reshape();
  void Setup(std::span<const weft_external_value> bindings);
  void Invoke();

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
  bool InArena(size_t allocation) const;
  void AllocateArena();
  void PointAtData();
  void ValidateBindings(std::span<const weft_external_value> bindings);
  size_t ScratchIndex(size_t step) const { return graph_.values.size() + step; }

  weft::Graph graph_;
  pthreadpool_t pool_;
  Stage stage_ = Stage::kInputsChanged;

  weft::Tensor absent_;
  weft::Vector<weft::Tensor*> operands_;
  weft::Vector<weft::Step> steps_;            // One for each node.
  weft::Vector<weft::StepProfile> profiles_;  // Likewise, or none.
  weft::Vector<Placement> placements_;
  weft::Vector<uint8_t> bound_;  // Scratch for ValidateBindings.

  // For each value, then for each step's scratch.
  weft::Vector<weft::Allocation> allocations_;
  // The most bytes that each of those, and last a worker's scratch, has needed.
  weft::Vector<size_t> peaks_;
  weft::Vector<size_t> planned_peaks_;  // As they were when the arena was planned.
  weft::WorkerMemory worker_memory_;
  size_t arena_bytes_ = 0;
  std::shared_ptr<weft::Buffer> arena_;
  const std::byte* arena_in_use_ = nullptr;  // Another runtime may move the arena.
};
