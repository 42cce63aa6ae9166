// Evaluates a model on states that the caller keeps, in rwkv.cpp's layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "src/base/memory.h"
#include "src/models/evaluator.h"
#include "src/models/model.h"
#include "src/operators/executor.h"
#include "src/rwkv/workers.h"

namespace weft::rwkv {

class Context {
 public:
  Context(std::shared_ptr<const models::Model> model, Workers workers);

  const std::shared_ptr<const models::Model>& model() const { return model_; }

  void InitializeState(float* state) const;
  // Allocates what evaluating that many tokens needs.
  void Reserve(size_t tokens);
  // As rwkv_eval_sequence.
  void Evaluate(std::span<const int32_t> tokens, const float* state_in, float* state_out,
                float* logits);

 private:
  // The part that a forked process has to replace.
  struct Engine {
    Engine(const std::shared_ptr<const models::Model>& model, Workers threads)
        : workers(std::move(threads)),
          evaluator(model, workers.pool(), models::kDefaultChunkTokens),
          loop(workers.pool()) {}

    Workers workers;
    models::Evaluator evaluator;
    ParallelLoop loop;
  };

  models::Evaluator& LiveEvaluator();
  models::Sequence SequenceOver(float* state) const;
  float* OwnState();

  const std::shared_ptr<const models::Model> model_;
  std::unique_ptr<Engine> engine_;
  Vector<float> own_state_;  // Empty until it is needed.
};

}  // namespace weft::rwkv
