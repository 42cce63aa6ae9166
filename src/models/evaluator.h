// Runs a model on batches. One runtime serves prompts, single tokens and any mix of them.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "src/base/memory.h"
#include "src/models/batch.h"
#include "src/models/model.h"
#include "weft.hpp"

namespace weft::models {

// Large enough to repay unpacking the weights, and small enough to keep activations in cache.
constexpr size_t kDefaultChunkTokens = 256;

class Evaluator {
 public:
  Evaluator(std::shared_ptr<const Model> model, pthreadpool_t pool, size_t chunk_tokens,
            uint32_t runtime_flags = 0);

  const std::shared_ptr<const Model>& model() const { return model_; }
  size_t chunk_tokens() const { return chunk_tokens_; }
  weft_runtime_t runtime() const { return runtime_.get(); }

  // As weft_llm_evaluate.
  void Evaluate(std::span<const Request> requests) {
    Prepare(requests);
    Run();
  }
  // Validates and reserves, and reads no state. Run then fails only if it is cancelled, or on
  // logits that are not finite.
  void Prepare(std::span<const Request> requests);
  void Run();

  // Safe from any thread, and from a signal handler.
  void SetCancelled(bool cancelled) { cancelled_ = cancelled; }

 private:
  // Gives the runtime and its buffers this shape, unless they have it.
  void Reshape(const ChunkShape& shape);
  void FillInputs(std::span<const Piece> pieces, const ChunkShape& shape);
  // Returns the position of the first token whose logits are not finite, if there is one.
  std::optional<size_t> DeliverLogits(std::span<const Piece> pieces) const;
  [[noreturn]] void FailNotFinite(size_t position) const;

  std::shared_ptr<const Model> model_;
  size_t chunk_tokens_;
  using Runtime = Owned<weft_runtime_t, weft_delete_runtime>;
  Runtime runtime_;
  std::atomic<bool> cancelled_ = false;
  Batch batch_;
  std::optional<ChunkShape> shape_;  // What the runtime is set up for.

  Vector<int32_t> tokens_;
  Vector<int32_t> positions_;
  Vector<int32_t> output_rows_;
  Vector<weft_sequence> sequences_;
  Vector<void*> states_;
  std::array<Vector<void*>, kMaxPageTables> page_tables_;
  Vector<float> logits_;
};

}  // namespace weft::models
