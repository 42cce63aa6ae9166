#pragma once

#include <span>

#include "src/subgraph/graph.h"

struct weft_subgraph : weft::Allocated {  // NOLINT(readability-identifier-naming): the C name
 public:
  explicit weft_subgraph(uint32_t external_ids);

  const weft::Graph& graph() const { return graph_; }
  const weft::Value& GetValue(uint32_t id) const;

  uint32_t DefineValue(const weft::Tensor& tensor, const void* data, uint32_t external_id,
                       uint32_t flags);
  void MarkOutput(uint32_t id);

  // Infers the outputs' shapes, so that a mistake is reported by the call that makes it.
  void AddNode(weft::OpPtr op, std::span<const uint32_t> inputs, std::span<const uint32_t> outputs,
               uint32_t flags);

 private:
  const uint32_t external_ids_;
  weft::Graph graph_;
};
