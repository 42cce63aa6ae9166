// Sequences behind weft_llm.h. Failures are thrown as weft::Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "test/models/test_model.h"

namespace weft::test {

// Raises a random decoder's context limit to 4,096, and returns its folder.
std::string WithLongContext(const std::string& folder);
// A window of 0 is none.
std::string WriteLongLlama(size_t window);

std::span<const int32_t> TokensOf(const OwnedSequence& sequence);
OwnedSequence Clone(const OwnedSequence& sequence);
void Rewind(const TestModel& model, const OwnedSequence& sequence, size_t length);
std::string Save(const TestModel& model, const OwnedSequence& sequence);
OwnedSequence Restore(const TestModel& model, std::string_view saved);

}  // namespace weft::test
