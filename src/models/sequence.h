// What a model remembers of one text.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "src/base/memory.h"
#include "src/models/model.h"

namespace weft::models {

class Sequence {
 public:
  explicit Sequence(std::shared_ptr<const Model> model);
  // Continues from a recurrent state that the caller owns, and updates it in place.
  Sequence(std::shared_ptr<const Model> model, float* state);

  const Model& model() const { return *model_; }
  size_t length() const { return length_; }
  bool failed() const { return failed_; }

  // Laid out as the model's StateLayout says.
  std::span<std::byte> state() const { return {state_, layout().state_bytes}; }
  std::span<const Buffer> pages() const { return pages_; }

  // How many pages hold `length` tokens: none for a model without attention.
  size_t PagesFor(size_t length) const;
  void Reserve(size_t length);

  void Advance(size_t tokens) { length_ += tokens; }
  void MarkFailed() { failed_ = true; }
  // Keeps the pages, whose stale contents attention never sees.
  void Reset();

 private:
  const StateLayout& layout() const { return model_->graph().state_layout(); }

  std::shared_ptr<const Model> model_;
  Buffer own_state_;
  std::byte* state_;
  Vector<Buffer> pages_;
  size_t length_ = 0;
  bool failed_ = false;
};

}  // namespace weft::models
