// Sequences as bytes. docs/sequences.md describes the format.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "src/models/model.h"
#include "src/models/sequence.h"

namespace weft::models {

using ByteSink = std::function<void(std::span<const std::byte>)>;

size_t SavedSize(const Model& model, size_t length);

void Save(const Sequence& sequence, const ByteSink& sink);

// Fails with weft_status_file_invalid. Allocates only once `saved` has proved to be whole.
Sequence Restore(std::shared_ptr<const Model> model, std::string_view saved);

}  // namespace weft::models
