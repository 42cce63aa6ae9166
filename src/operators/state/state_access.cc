// State read and write, whose tensors have a row for each sequence.
#include <algorithm>

#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/ragged_op.h"

using namespace weft;

namespace {

constexpr char kRead[] = "state_read";
constexpr char kWrite[] = "state_write";

class StateAccess : public RaggedOp {
 public:
  using RaggedOp::RaggedOp;

 protected:
  static Plan PlanRows(const Step& step, const Shape& shape) {
    return {
        .tasks = {step.TasksFor(shape.elements() == 0 ? 0 : shape.rows(), shape.elements() / 2)}};
  }

  // Calls body(row, state), where a sequence without tokens has no state.
  void ForEachRow(const Step& step, const Task& task, const Tensor& rows, const auto& body) const {
    const Range share = task.Share(rows.shape.rows());
    for (size_t i = share.begin; i < share.end; ++i) {
      const weft_sequence& sequence = Sequences(step)[i];
      body(rows.Floats()[i],
           reinterpret_cast<float*>(sequence.length > 0 ? StateOf(step, sequence) : nullptr));
    }
  }

 private:
  bool HasTokens() const final { return false; }
};

class StateRead : public StateAccess {
 public:
  StateRead(size_t channels, size_t state_offset)
      : StateAccess(kRead, state_offset), channels_(channels) {}

  Plan Reshape(const Step& step) const override {
    RequireSequencesAndState(step, 1);
    step.ShapeOutput({Sequences(step).size(), channels_});
    return PlanRows(step, step.Out().shape);
  }

  void Run(const Step& step, const Task& task) const override {
    ForEachRow(step, task, step.Out(), [&](float* row, const float* state) {
      if (state == nullptr) {
        std::fill_n(row, channels_, 0.0F);
      } else {
        std::copy_n(state, channels_, row);
      }
    });
  }

 private:
  const size_t channels_;
};

class StateWrite : public StateAccess {
 public:
  explicit StateWrite(size_t state_offset) : StateAccess(kWrite, state_offset) {}

  Plan Reshape(const Step& step) const override {
    RequireSequencesAndState(step, 1);
    const Tensor& input = step.In(kFirstActivation);
    input.RequireFloats({Sequences(step).size(), input.shape.channels()}, "the input");
    return PlanRows(step, input.shape);
  }

  void Run(const Step& step, const Task& task) const override {
    const Tensor& input = step.In(kFirstActivation);
    ForEachRow(step, task, input, [&](const float* row, float* state) {
      if (state != nullptr) std::copy_n(row, input.shape.channels(), state);
    });
  }
};

}  // namespace

OpPtr weft::MakeStateRead(size_t channels, size_t state_offset, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<StateRead>(channels, state_offset);
}

OpPtr weft::MakeStateWrite(size_t state_offset, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<StateWrite>(state_offset);
}

weft_status weft_create_state_read(weft_datatype datatype, size_t channels, size_t state_offset,
                                   uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeStateRead(channels, state_offset, flags); });
}

weft_status weft_reshape_state_read(weft_operator_t op, size_t num_sequences, size_t slots,
                                    pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kRead).Reshape({SequenceList(num_sequences), StateTable({slots})}, pool);
  });
}

weft_status weft_setup_state_read(weft_operator_t op, const weft_sequence* sequences,
                                  void* const* state, void* output) {
  return SetupOperator(op, kRead, {sequences, state}, output);
}

weft_status weft_create_state_write(weft_datatype datatype, size_t state_offset, uint32_t flags,
                                    weft_operator_t* op_out) {
  return CreateOperator(
      datatype, op_out, [&] { return MakeStateWrite(state_offset, flags); }, 0);
}

weft_status weft_reshape_state_write(weft_operator_t op, size_t channels, size_t num_sequences,
                                     size_t slots, pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kWrite)
        .Reshape({SequenceList(num_sequences), StateTable({slots}),
                  op->Activations({num_sequences, channels})},
                 pool);
  });
}

weft_status weft_setup_state_write(weft_operator_t op, const void* input,
                                   const weft_sequence* sequences, void* const* state) {
  return Guard([&] { Expect(op, kWrite).Setup({sequences, state, input}, std::span<void*>()); });
}
