// A subgraph under construction, with the inputs and state that every language model has.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "weft.hpp"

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

// Its values are f32, with a row for each token unless they are constants.
class Graph : public Subgraph {
 public:
  explicit Graph(bool precise) : Subgraph(kExternalCount), precise_(precise) {}

  weft_subgraph_t subgraph() const { return get(); }
  bool precise() const { return precise_; }
  const StateLayout& state_layout() const { return state_layout_; }
  bool Uses(External external) const { return used_[external]; }

  // Defines an external value on first use, so that a model binds only what it reads.
  Value Use(External external);

  // Reserves the next part of each sequence's recurrent state.
  State AddState(size_t floats, float initial_value = 0);
  // Reserves the next part of each page of this window's table.
  State AddPageBytes(size_t window, size_t bytes);

 private:
  bool precise_;
  std::array<bool, kExternalCount> used_{};
  StateLayout state_layout_;
};

}  // namespace weft::models
