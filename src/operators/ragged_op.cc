#include "src/operators/ragged_op.h"

#include <algorithm>

namespace weft {
namespace {

void RequireDistinctSlots(std::span<const weft_sequence> sequences) {
  uint32_t highest = 0;
  for (size_t i = 0; i < sequences.size(); ++i) {
    const uint32_t slot = sequences[i].slot;
    // Rising slots, the usual order, need no search.
    Require(
        slot > highest || std::ranges::count(sequences.first(i), slot, &weft_sequence::slot) == 0,
        "two sequences have the slot ", slot);
    highest = std::max(highest, slot);
  }
}

}  // namespace

RaggedOp::RaggedOp(const char* name, size_t state_offset) : Op(name), state_offset_(state_offset) {
  Require(state_offset % sizeof(float) == 0 && state_offset <= kMaxSize, "the state offset ",
          state_offset, " is too large or no multiple of 4");
}

void RaggedOp::RequireSequencesAndState(const Step& step, size_t state_rank) {
  step.In(kSequences).RequireRank(weft_datatype_sequence, 1, "the list of sequences");
  step.In(kState).RequireRank(weft_datatype_pointer, state_rank, "the state table");
}

void RaggedOp::ReshapeBatch(const Step& step, size_t state_rank, const char* first_role) {
  RequireSequencesAndState(step, state_rank);
  step.In(kFirstActivation).RequireRank(weft_datatype_fp32, 2, first_role);
  Require(Tokens(step).channels() > 0, first_role, " has no channels");
  step.ShapeOutput(Tokens(step));
}

void RaggedOp::CheckData(const Step& step) const {
  const size_t slots = step.In(kState).shape[0];
  size_t tokens = 0;
  for (const weft_sequence& sequence : Sequences(step)) {
    Require(sequence.slot < slots, "the slot ", sequence.slot, " is outside the ", slots, " slots");
    tokens += sequence.length;
  }
  if (HasTokens()) {
    Require(tokens == Tokens(step).rows(), "the sequences' lengths add up to ", tokens,
            ", but there are ", Tokens(step).rows(), " tokens");
  }
  RequireDistinctSlots(Sequences(step));
  ForEachSequence(step, [&](const weft_sequence& sequence, size_t /*row*/) {
    const Range entries = EntriesTouched(sequence);
    Require(entries.end <= EntriesPerSlot(step), "the sequence in slot ", sequence.slot, " needs ",
            entries.end, " pages, but the table has ", EntriesPerSlot(step), " per slot");
    for (size_t entry = entries.begin; entry < entries.end; ++entry) {
      Require(Entry(step, sequence, entry) != nullptr, "entry ", entry, " of the state of slot ",
              sequence.slot, " is null");
    }
  });
}

}  // namespace weft
