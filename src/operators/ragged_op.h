// What ops over ragged batches share. Their first inputs are the sequences, the state table and, in
// most, a tensor of [tokens, channels].
#pragma once

#include "src/operators/op.h"

namespace weft {

class RaggedOp : public Op {
 public:
  RaggedOp(const char* name, size_t state_offset);

  // Checks the sequences, and that each has the state that it will touch.
  void CheckData(const Step& step) const final;

 protected:
  enum RaggedInput { kSequences, kState, kFirstActivation };

  static std::span<const weft_sequence> Sequences(const Step& step) {
    return step.In(kSequences).Elements<weft_sequence>();
  }
  static const Shape& Tokens(const Step& step) { return step.In(kFirstActivation).shape; }

  static void RequireSequencesAndState(const Step& step, size_t state_rank);
  // Validates the three shared inputs, and gives the output the shape of the third.
  static void ReshapeBatch(const Step& step, size_t state_rank, const char* first_role);

  // This op's bytes of one entry in a sequence's row of the state table.
  std::byte* StateOf(const Step& step, const weft_sequence& sequence, size_t entry = 0) const {
    return Entry(step, sequence, entry) + state_offset_;
  }

  // Calls body(sequence, its first row) for each sequence that has tokens.
  static void ForEachSequence(const Step& step, const auto& body) {
    size_t row = 0;
    for (const weft_sequence& sequence : Sequences(step)) {
      if (sequence.length > 0) body(sequence, row);
      row += sequence.length;
    }
  }

  // For ops whose channels are independent, tasks take the same channels of every sequence.
  static constexpr size_t kChannelsPerBlock = 64;
  static Plan PlanByChannels(const Step& step, size_t cycles) {
    const size_t blocks = DivideRoundUp(Tokens(step).channels(), kChannelsPerBlock);
    return {.tasks = {std::min(step.TasksFor(blocks, cycles), step.threads)}};
  }
  static Range ChannelsOf(const Step& step, const Task& task) {
    return task.ShareInBlocks(Tokens(step).channels(), kChannelsPerBlock);
  }

 private:
  static size_t EntriesPerSlot(const Step& step) {
    const Shape& table = step.In(kState).shape;
    return table.rank() == 1 ? 1 : table.channels();
  }
  static std::byte* Entry(const Step& step, const weft_sequence& sequence, size_t entry) {
    return step.In(kState).As<std::byte*>()[sequence.slot * EntriesPerSlot(step) + entry];
  }

  virtual bool HasTokens() const { return true; }
  virtual Range EntriesTouched(const weft_sequence& /*sequence*/) const { return {0, 1}; }

  const size_t state_offset_;
};

inline Tensor SequenceList(size_t count) { return {weft_datatype_sequence, {count}}; }
inline Tensor StateTable(const Shape& shape) { return {weft_datatype_pointer, shape}; }

}  // namespace weft
