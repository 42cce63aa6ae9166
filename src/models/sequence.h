// What a model remembers of one text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "src/base/memory.h"
#include "src/models/model.h"
#include "src/models/page_cache.h"

namespace weft::models {

class Sequence {
 public:
  explicit Sequence(std::shared_ptr<const Model> model);
  // Continues from a recurrent state that the caller owns, and updates it in place. Such a sequence
  // keeps no tokens, so it can only be evaluated and reset.
  Sequence(std::shared_ptr<const Model> model, float* state);

  // Has room for the state after `tokens`, which the caller fills in.
  static Sequence Blank(std::shared_ptr<const Model> model, Vector<int32_t> tokens);

  const Model& model() const { return *model_; }
  size_t length() const { return length_; }
  std::span<const int32_t> tokens() const { return tokens_; }
  bool failed() const { return failed_; }

  // Laid out as the model's StateLayout says, with a cache for each of its page tables.
  std::span<std::byte> state() const { return {state_, layout().state_bytes}; }
  std::span<const PageCache> caches() const { return caches_; }

  void RequireSound() const;
  void RequireSoundFor(const Model& model) const;

  // ---- Evaluation: Reserve, which alone allocates, then Extend and Advance around each chunk ----

  void Reserve(size_t count, size_t chunk_tokens);
  void Extend(size_t count);
  void Advance(std::span<const int32_t> tokens);
  void MarkFailed() { failed_ = true; }

  // ---- Branching and going back ----

  Sequence Clone() const;
  void Checkpoint();
  // Takes the state of a sequence whose tokens begin these, and keeps the checkpoints up to there.
  void GoBackTo(Sequence prefix);
  // A sequence with as many of the first `length` tokens as can be had without evaluating any, and
  // with no checkpoints.
  Sequence ForkPrefix(size_t length) const;

  // Whether the state after the first `length` tokens is a part of the present one.
  bool CanTruncate(size_t length) const;
  void Truncate(size_t length);
  // Keeps the memory of the pages.
  void Reset();

  // Whether the last page still holds keys and values of tokens that were truncated.
  bool has_remnants() const { return remnants_end_ > length_; }

 private:
  const StateLayout& layout() const { return model_->graph().state_layout(); }
  // Without the checkpoints.
  Sequence Fork() const;
  void DropCheckpointsAfter(size_t length);

  std::shared_ptr<const Model> model_;
  Buffer own_state_;
  std::byte* state_;
  Vector<PageCache> caches_;
  bool keeps_tokens_ = true;
  Vector<int32_t> tokens_;
  size_t length_ = 0;
  size_t remnants_end_ = 0;
  bool failed_ = false;
  Vector<std::shared_ptr<const Sequence>> checkpoints_;  // By rising length.
};

}  // namespace weft::models
