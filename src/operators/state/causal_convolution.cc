#include "src/microkernels/scan.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/ragged_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "causal_convolution";

class CausalConvolution : public RaggedOp {
 public:
  explicit CausalConvolution(size_t state_offset) : RaggedOp(kName, state_offset) {}

  Plan Reshape(const Step& step) const override {
    ReshapeBatch(step, 1, "the input");
    const size_t channels = Tokens(step).channels();
    step.In(kFilter).RequireFloats({Taps(step), channels}, "the filter");
    Require(Taps(step) > 0, "the filter has no taps");
    step.In(kBias).RequireFloatsIfPresent({channels}, "the bias");
    return PlanByChannels(step, Tokens(step).elements() * Taps(step) / 4);
  }

  void Run(const Step& step, const Task& task) const override {
    const Range channels = ChannelsOf(step, task);
    const auto* bias = step.In(kBias).As<float>();
    ForEachSequence(step, [&](const weft_sequence& sequence, size_t row) {
      kernels().scan.convolve({
          .tokens = sequence.length,
          .channels = channels.size(),
          .taps = Taps(step),
          .input = step.In(kFirstActivation).Floats().From(row, channels.begin),
          .filter = step.In(kFilter).Floats().From(0, channels.begin),
          .bias = bias == nullptr ? nullptr : bias + channels.begin,
          .state = {reinterpret_cast<float*>(StateOf(step, sequence)) + channels.begin,
                    Tokens(step).channels()},
          .output = step.Out().Floats().From(row, channels.begin),
      });
    });
  }

  Work WorkOf(const Step& step) const override {
    return {2 * Tokens(step).elements() * Taps(step), Op::WorkOf(step).bytes};
  }

 private:
  enum Input { kFilter = kFirstActivation + 1, kBias };

  static size_t Taps(const Step& step) { return step.In(kFilter).shape.rows(); }
};

}  // namespace

OpPtr weft::MakeCausalConvolution(size_t state_offset, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<CausalConvolution>(state_offset);
}

weft_status weft_create_causal_convolution(weft_datatype datatype, size_t state_offset,
                                           uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeCausalConvolution(state_offset, flags); });
}

weft_status weft_reshape_causal_convolution(weft_operator_t op, size_t tokens, size_t channels,
                                            size_t taps, size_t num_sequences, size_t slots,
                                            pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kName).Reshape(
        {SequenceList(num_sequences), StateTable({slots}), op->Activations({tokens, channels}),
         FloatTensor({taps, channels}), FloatTensor({channels})},
        pool);
  });
}

weft_status weft_setup_causal_convolution(weft_operator_t op, const void* input,
                                          const float* filter, const float* bias,
                                          const weft_sequence* sequences, void* const* state,
                                          void* output) {
  return SetupOperator(op, kName, {sequences, state, input, filter, Optional(bias)}, output);
}
