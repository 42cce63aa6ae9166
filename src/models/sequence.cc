#include "src/models/sequence.h"

#include <algorithm>
#include <utility>

#include "src/base/arithmetic.h"

namespace weft::models {

Sequence::Sequence(std::shared_ptr<const Model> model)
    : model_(std::move(model)), own_state_(layout().state_bytes), state_(own_state_.data()) {
  Reset();
}

Sequence::Sequence(std::shared_ptr<const Model> model, float* state)
    : model_(std::move(model)), state_(reinterpret_cast<std::byte*>(state)) {}

size_t Sequence::PagesFor(size_t length) const {
  return layout().page_bytes == 0 ? 0 : DivideRoundUp(length, WEFT_PAGE_POSITIONS);
}

void Sequence::Reserve(size_t length) {
  while (pages_.size() < PagesFor(length)) pages_.emplace_back(layout().page_bytes);
}

void Sequence::Reset() {
  auto* floats = reinterpret_cast<float*>(state_);
  for (const StateLayout::Run& run : layout().runs) {
    floats = std::fill_n(floats, run.floats, run.initial_value);
  }
  length_ = 0;
  failed_ = false;
}

}  // namespace weft::models
