// Takes a sequence back, evaluating again what its state has dropped.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "src/models/evaluator.h"
#include "src/models/sequence.h"

namespace weft::models {

// After a failure, these have changed nothing.

void Rewind(Evaluator& evaluator, Sequence& sequence, size_t length);

// Rewinds to the tokens that begin `prompt`, except its last.
void RewindToMatch(Evaluator& evaluator, Sequence& sequence, std::span<const int32_t> prompt);

// Makes the bytes of the sequence's state depend on nothing but its tokens.
void EraseRemnants(Evaluator& evaluator, Sequence& sequence);

}  // namespace weft::models
