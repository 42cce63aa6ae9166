// A subgraph under construction, with the inputs and state that every language model has.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "src/models/graph/c_api.h"
#include "weft.h"

namespace weft::models {

constexpr size_t kMaxPageTables = 4;

// The ids of a model's external values.
enum External : uint8_t {
  kTokens,      // int32 [tokens]
  kPositions,   // int32 [tokens]
  kOutputRows,  // int32 [outputs]: the rows of the tokens that need logits
  kSequences,   // [sequences]
  kStates,      // pointers [sequences]
  kLogits,      // f32 [outputs, vocabulary]
  kPages,       // pointers [sequences, pages]: the first page table, which the others follow
  kExternalCount = kPages + kMaxPageTables,
};

// The KV cache of the layers that have one window, so that they can drop their old pages together.
struct PageTable {
  External input;
  size_t window;  // How many positions a query sees, its own included; 0 for all.
  size_t page_bytes;
};

// What a sequence keeps, for all layers together.
struct StateLayout {
  struct Run {
    size_t floats;
    float initial_value;
  };
  std::vector<Run> runs;  // The recurrent state, from start to end.
  size_t state_bytes = 0;
  std::vector<PageTable> page_tables;
  size_t page_bytes = 0;  // Of all tables together.
};

class Graph;

// An f32 tensor with a row for each token, or one row for all tokens.
struct Value {
  Graph* graph;
  uint32_t id;
  size_t width;  // Elements in a row, over all heads.
};

class Graph {
 public:
  explicit Graph(bool precise);

  weft_subgraph_t subgraph() const { return subgraph_.get(); }
  bool precise() const { return precise_; }
  const StateLayout& state_layout() const { return state_layout_; }
  bool Uses(External external) const { return used_[external]; }

  // Defines an input on first use, so that a model binds only what it reads.
  uint32_t Input(External input);
  Value Constant(std::span<const float> values);
  Value Internal(size_t width);
  Value Logits(size_t width);

  // Adds the node of a weft_define_X whose last parameters are its output and its flags.
  Value Node(size_t width, auto define, auto... arguments) {
    const Value output = Internal(width);
    ThrowIfFailed(define(subgraph(), arguments..., output.id, 0));
    return output;
  }

  // Reserves the next part of each sequence's state, and returns its byte offset.
  size_t AddState(size_t floats, float initial_value = 0);
  // Reserves the next part of each page of this window's table, and returns the table as it was.
  PageTable AddPageBytes(size_t window, size_t bytes);

 private:
  uint32_t DefineValue(weft_datatype datatype, std::initializer_list<size_t> dims,
                       const void* data = nullptr, uint32_t external_id = WEFT_INVALID_VALUE_ID,
                       uint32_t flags = 0) const;

  using Subgraph = Owned<weft_subgraph_t, weft_delete_subgraph>;
  Subgraph subgraph_;
  bool precise_;
  std::array<bool, kExternalCount> used_{};
  StateLayout state_layout_;
};

}  // namespace weft::models
