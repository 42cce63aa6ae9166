#include "src/rwkv/context.h"

#include <algorithm>
#include <vector>

#include "src/rwkv/state.h"

namespace weft::rwkv {

Context::Context(std::shared_ptr<const models::Model> model, Workers workers)
    : model_(std::move(model)), engine_(std::make_unique<Engine>(model_, std::move(workers))) {}

void Context::InitializeState(float* state) const { SequenceOver(state).Reset(); }

void Context::Reserve(size_t tokens) {
  const std::vector<int32_t> chunk(std::min(tokens, models::kDefaultChunkTokens));
  models::Sequence sequence = SequenceOver(OwnState());
  float unwritten_logits = 0;
  const models::Request request = {&sequence, chunk, weft_llm_output_last, &unwritten_logits};
  LiveEvaluator().Prepare({&request, 1});
}

void Context::Evaluate(std::span<const int32_t> tokens, const float* state_in, float* state_out,
                       float* logits) {
  // For one token, the traffic of a second buffer counts. For many, it counts more that ours is
  // aligned.
  float* state = state_out != nullptr && tokens.size() == 1 ? state_out : OwnState();
  models::Sequence sequence = SequenceOver(state);
  const models::Request request = {
      &sequence, tokens, logits != nullptr ? weft_llm_output_last : weft_llm_output_none, logits};
  models::Evaluator& evaluator = LiveEvaluator();
  evaluator.Prepare({&request, 1});

  if (state_in != nullptr) {
    ConvertState(*model_, state_in, state, engine_->loop);
  } else {
    sequence.Reset();
  }
  const auto deliver_state = [&] {
    if (state_out != nullptr) ConvertState(*model_, state, state_out, engine_->loop);
  };
  try {
    evaluator.Run();
  } catch (...) {
    deliver_state();
    throw;
  }
  deliver_state();
}

models::Evaluator& Context::LiveEvaluator() {
  if (engine_->workers.lost()) {
    engine_ = std::make_unique<Engine>(model_, Workers(engine_->workers.threads()));
  }
  return engine_->evaluator;
}

models::Sequence Context::SequenceOver(float* state) const { return {model_, state}; }

float* Context::OwnState() {
  own_state_.resize(StateFloats(*model_));
  return own_state_.data();
}

}  // namespace weft::rwkv
