#include <algorithm>

#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/ragged_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "token_shift";

class TokenShift : public RaggedOp {
 public:
  explicit TokenShift(size_t state_offset) : RaggedOp(kName, state_offset) {}

  Plan Reshape(const Step& step) const override {
    ReshapeBatch(step, 1, "the input");
    return {.tasks = {step.TasksFor(Tokens(step).rows(), Tokens(step).elements() / 2)}};
  }

  void Run(const Step& step, const Task& task) const override {
    const size_t channels = Tokens(step).channels();
    const InputRows input = step.In(kFirstActivation).Floats();
    const OutputRows output = step.Out().Floats();
    const Range share = task.Share(Tokens(step).rows());
    ForEachSequence(step, [&](const weft_sequence& sequence, size_t first) {
      const Range mine = share.Within(first, sequence.length);
      for (size_t i = mine.begin; i < mine.end; ++i) {
        auto* state = reinterpret_cast<float*>(StateOf(step, sequence));
        std::copy_n(i == 0 ? state : input[first + i - 1], channels, output[first + i]);
        // Only the task that reads the state may replace it.
        if (i == 0) std::copy_n(input[first + sequence.length - 1], channels, state);
      }
    });
  }
};

}  // namespace

OpPtr weft::MakeTokenShift(size_t state_offset, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<TokenShift>(state_offset);
}

weft_status weft_create_token_shift(weft_datatype datatype, size_t state_offset, uint32_t flags,
                                    weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeTokenShift(state_offset, flags); });
}

weft_status weft_reshape_token_shift(weft_operator_t op, size_t tokens, size_t channels,
                                     size_t num_sequences, size_t slots, pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kName).Reshape(
        {SequenceList(num_sequences), StateTable({slots}), op->Activations({tokens, channels})},
        pool);
  });
}

weft_status weft_setup_token_shift(weft_operator_t op, const void* input,
                                   const weft_sequence* sequences, void* const* state,
                                   void* output) {
  return SetupOperator(op, kName, {sequences, state, input}, output);
}
