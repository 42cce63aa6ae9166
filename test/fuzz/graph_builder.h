// Defines a subgraph as its choices say. Operands mostly suit their node, and sometimes do not.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "test/fuzz/choices.h"
#include "test/fuzz/target.h"
#include "test/support/random.h"
#include "weft.hpp"

namespace weft::fuzz {

// Of any buffer that the target makes.
constexpr size_t kMaxBufferBytes = size_t{1} << 17;

struct Operand {
  size_t channels() const { return dims.empty() ? 1 : dims.back(); }
  size_t rows() const { return dims.size() < 2 ? 1 : dims.front(); }
  // Nothing if that is over kMaxBufferBytes.
  std::optional<size_t> Bytes() const;

  uint32_t id = WEFT_INVALID_VALUE_ID;
  weft_datatype type = weft_datatype_invalid;
  Dims dims;
};

// A node needs `offset` bytes of each slot or page, and what `bytes` makes of an operand's shape.
struct StateUse {
  size_t offset;
  Operand operand;
  std::function<double(const Operand& reshaped)> bytes;
};

class GraphBuilder : public Choices {
 public:
  explicit GraphBuilder(std::string_view input);

  // Most often the latest value of this rank and kind, whatever its extents.
  Operand Input(const Dims& dims, weft_datatype type = weft_datatype_fp32);
  Operand Rows() { return Input({tokens, 32}); }
  // These return the id of what is most often a value of just this shape.
  uint32_t Like(const Dims& dims, weft_datatype type = weft_datatype_fp32);
  uint32_t Optional(const Dims& dims);
  uint32_t Sequences() { return Like({sequences}, weft_datatype_sequence); }
  uint32_t Slots() { return Like({sequences + 1}, weft_datatype_pointer); }
  uint32_t Pages() { return Like({sequences + 1, 4}, weft_datatype_pointer); }
  // For the next node.
  uint32_t Output(weft_datatype type = weft_datatype_fp32);

  // Null if Weft refuses them.
  Weights Pack(weft_datatype type, size_t outputs, size_t inputs_per_row);
  weft_datatype WeightType();
  // Records the use, and returns its offset.
  size_t UseState(const Operand& operand, std::function<double(const Operand&)> bytes);

  void Add(auto define, auto... arguments) {
    if (Succeeded(define(subgraph.get(), arguments...))) {
      KeepOutputs();
    } else {
      ++refused_nodes;
    }
    pending_.clear();
  }
  // Makes the last value and some others external, and returns all that are.
  std::vector<Operand> MarkOutputs();

  // Numbers near 1 in every float type, or small indices; rarely any bits at all.
  std::vector<std::byte> Data(weft_datatype type, size_t bytes);

  Owned<weft_subgraph_t, weft_delete_subgraph> subgraph;
  size_t tokens;
  size_t sequences;
  size_t refused_nodes = 0;
  std::vector<Operand> inputs;
  std::vector<StateUse> state_uses;

 private:
  Operand Define(Operand operand);
  Operand AnyValue();
  weft_datatype Varied(weft_datatype type);
  void MarkOutput(const Operand& value);
  void KeepOutputs();

  std::vector<Operand> values_;  // Those that a node may read.
  std::vector<uint32_t> pending_;
  std::vector<Operand> outputs_;
  Random random_;
};

// Each adds one kind of node.
std::span<void (*const)(GraphBuilder&)> NodeKinds();

}  // namespace weft::fuzz
