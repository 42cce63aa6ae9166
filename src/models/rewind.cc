#include "src/models/rewind.h"

#include <algorithm>
#include <utility>

#include "src/base/error.h"

namespace weft::models {
namespace {

// Gives `sequence` the state of its first `length` tokens, by continuing `prefix` up to there.
void Recompute(Evaluator& evaluator, Sequence& sequence, Sequence prefix, size_t length) {
  const Request request = {&prefix, sequence.tokens().first(length).subspan(prefix.length())};
  evaluator.Evaluate({&request, 1});
  sequence.GoBackTo(std::move(prefix));
}

}  // namespace

void Rewind(Evaluator& evaluator, Sequence& sequence, size_t length) {
  sequence.RequireSoundFor(*evaluator.model());
  Require(length <= sequence.length(), "cannot rewind a sequence of ", sequence.length(),
          " tokens to ", length);
  if (sequence.CanTruncate(length)) return sequence.Truncate(length);
  Recompute(evaluator, sequence, sequence.ForkPrefix(length), length);
}

void RewindToMatch(Evaluator& evaluator, Sequence& sequence, std::span<const int32_t> prompt) {
  Require(!prompt.empty(), "the prompt has no tokens");
  const std::span<const int32_t> candidates = prompt.first(prompt.size() - 1);
  const auto departure = std::ranges::mismatch(candidates, sequence.tokens()).in1;
  Rewind(evaluator, sequence, departure - candidates.begin());
}

void EraseRemnants(Evaluator& evaluator, Sequence& sequence) {
  if (!sequence.has_remnants()) return;
  const size_t page_start = sequence.length() / kPagePositions * kPagePositions;
  Recompute(evaluator, sequence, sequence.ForkPrefix(page_start), sequence.length());
}

}  // namespace weft::models
