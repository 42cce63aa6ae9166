#include "src/microkernels/scan.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/ragged_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "linear_scan";

class LinearScan : public RaggedOp {
 public:
  explicit LinearScan(size_t state_offset) : RaggedOp(kName, state_offset) {}

  Plan Reshape(const Step& step) const override {
    ReshapeBatch(step, 1, "the input");
    step.In(kGate).RequireFloats(Tokens(step), "the gate");
    return PlanByChannels(step, Tokens(step).elements() / 2);
  }

  void Run(const Step& step, const Task& task) const override {
    const Range channels = ChannelsOf(step, task);
    ForEachSequence(step, [&](const weft_sequence& sequence, size_t row) {
      const auto part = [&](const Tensor& all) { return all.Floats().From(row, channels.begin); };
      kernels().scan.linear(
          sequence.length, channels.size(), part(step.In(kFirstActivation)), part(step.In(kGate)),
          reinterpret_cast<float*>(StateOf(step, sequence)) + channels.begin, part(step.Out()));
    });
  }

 private:
  enum Input { kGate = kFirstActivation + 1 };
};

}  // namespace

OpPtr weft::MakeLinearScan(size_t state_offset, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<LinearScan>(state_offset);
}

weft_status weft_create_linear_scan(weft_datatype datatype, size_t state_offset, uint32_t flags,
                                    weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeLinearScan(state_offset, flags); });
}

weft_status weft_reshape_linear_scan(weft_operator_t op, size_t tokens, size_t channels,
                                     size_t num_sequences, size_t slots, pthreadpool_t pool) {
  return Guard([&] {
    const Tensor rows = Expect(op, kName).Activations({tokens, channels});
    op->Reshape({SequenceList(num_sequences), StateTable({slots}), rows, rows}, pool);
  });
}

weft_status weft_setup_linear_scan(weft_operator_t op, const void* input, const void* gate,
                                   const weft_sequence* sequences, void* const* state,
                                   void* output) {
  return SetupOperator(op, kName, {sequences, state, input, gate}, output);
}
