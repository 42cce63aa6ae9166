#include "src/models/sequence.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "src/base/arithmetic.h"
#include "src/base/error.h"

namespace weft::models {

Sequence::Sequence(std::shared_ptr<const Model> model)
    : model_(std::move(model)), own_state_(layout().state_bytes), state_(own_state_.data()) {
  for (const PageTable& table : layout().page_tables) caches_.emplace_back(table);
  Reset();
}

Sequence::Sequence(std::shared_ptr<const Model> model, float* state)
    : model_(std::move(model)), state_(reinterpret_cast<std::byte*>(state)), keeps_tokens_(false) {}

Sequence Sequence::Blank(std::shared_ptr<const Model> model, Vector<int32_t> tokens) {
  Sequence blank(std::move(model));
  blank.length_ = tokens.size();
  blank.tokens_ = std::move(tokens);
  for (PageCache& cache : blank.caches_) cache.AllocateFor(blank.length_);
  return blank;
}

void Sequence::RequireSound() const {
  if (failed_) {
    Fail(weft_status_invalid_state, "the sequence had logits that were not finite: reset it");
  }
}

void Sequence::RequireSoundFor(const Model& model) const {
  Require(model_.get() == &model, "the sequence belongs to another model");
  RequireSound();
}

void Sequence::Reserve(size_t count, size_t chunk_tokens) {
  const size_t end = length_ + count;
  if (keeps_tokens_) tokens_.reserve(std::bit_ceil(std::max(end, kPagePositions)));
  for (PageCache& cache : caches_) cache.Reserve(length_, end, std::min(count, chunk_tokens));
}

void Sequence::Extend(size_t count) {
  for (PageCache& cache : caches_) cache.Extend(length_ + count);
}

void Sequence::Advance(std::span<const int32_t> tokens) {
  if (keeps_tokens_) tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  length_ += tokens.size();
  for (PageCache& cache : caches_) cache.Slide(length_);
}

Sequence Sequence::Fork() const {
  RequireSound();
  Sequence fork(model_);
  std::ranges::copy(state(), fork.state_);
  for (size_t i = 0; i < caches_.size(); ++i) fork.caches_[i] = caches_[i].Fork();
  fork.tokens_ = tokens_;
  fork.length_ = length_;
  fork.remnants_end_ = remnants_end_;
  return fork;
}

Sequence Sequence::Clone() const {
  Sequence clone = Fork();
  clone.checkpoints_ = checkpoints_;
  return clone;
}

void Sequence::Checkpoint() {
  RequireSound();
  const bool drops_state =
      !state().empty() || std::ranges::any_of(layout().page_tables, &PageTable::window);
  const size_t latest = checkpoints_.empty() ? 0 : checkpoints_.back()->length_;
  if (!drops_state || length_ == latest) return;
  checkpoints_.push_back(MakeShared<Sequence>(Fork()));
  // The first is often a system prompt, which every later text shares.
  if (checkpoints_.size() > WEFT_LLM_MAX_CHECKPOINTS) checkpoints_.erase(checkpoints_.begin() + 1);
}

void Sequence::GoBackTo(Sequence prefix) {
  prefix.checkpoints_ = std::move(checkpoints_);
  *this = std::move(prefix);
  DropCheckpointsAfter(length_);
}

void Sequence::DropCheckpointsAfter(size_t length) {
  std::erase_if(checkpoints_, [&](const auto& checkpoint) { return checkpoint->length_ > length; });
}

Sequence Sequence::ForkPrefix(size_t length) const {
  if (CanTruncate(length)) {
    Sequence prefix = Fork();
    prefix.Truncate(length);
    return prefix;
  }
  const auto end = std::ranges::upper_bound(checkpoints_, length, {}, &Sequence::length_);
  return end == checkpoints_.begin() ? Sequence(model_) : end[-1]->Fork();
}

bool Sequence::CanTruncate(size_t length) const {
  if (length == 0 || length == length_) return true;
  const auto can_continue = [&](const PageCache& cache) { return cache.CanContinueFrom(length); };
  return state().empty() && std::ranges::all_of(caches_, can_continue);
}

void Sequence::Truncate(size_t length) {
  for (PageCache& cache : caches_) cache.Truncate(length);
  DropCheckpointsAfter(length);
  remnants_end_ = std::min(std::max(remnants_end_, length_), RoundUp(length, kPagePositions));
  if (keeps_tokens_) tokens_.resize(length);
  length_ = length;
  if (length != 0) return;
  auto* floats = reinterpret_cast<float*>(state_);
  for (const StateLayout::Run& run : layout().runs) {
    floats = std::fill_n(floats, run.floats, run.initial_value);
  }
}

void Sequence::Reset() {
  Truncate(0);
  failed_ = false;
}

}  // namespace weft::models
