// RWKV's recurrences. Heads are independent, so each task takes some through all of their tokens.
#include "src/microkernels/wkv.h"

#include <algorithm>

#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/ragged_op.h"

using namespace weft;

namespace {

constexpr char kWkv4[] = "wkv4";
constexpr char kWkv6[] = "wkv6";
constexpr char kWkv7[] = "wkv7";

// Version 4 has no heads; runs of this many channels stand in for them.
constexpr size_t kChannelsPerRun = 128;

class Wkv : public RaggedOp {
 public:
  Wkv(const char* name, int version, WkvKernel kernel, size_t head_size, size_t state_offset)
      : RaggedOp(name, state_offset), version_(version), kernel_(kernel), head_size_(head_size) {
    Require(head_size > 0, "the head size is 0");
  }

  Plan Reshape(const Step& step) const override {
    ReshapeBatch(step, 1, "the key");
    const Shape& shape = Tokens(step);
    const Shape vector = {shape.channels()};
    step.In(kValue).RequireFloats(shape, "the value");
    step.In(kDecay).RequireFloats(DecayShape(step), "the decay");
    if (version_ == 7) {
      step.In(kRemoval).RequireFloats(shape, "the removal");
      step.In(kProbe).RequireFloats(shape, "the probe");
    } else {
      step.In(kBonus).RequireFloats(vector, "the bonus");
    }
    if (version_ > 4) {
      step.In(kReceptance).RequireFloats(shape, "the receptance");
      Require(shape.channels() % head_size_ == 0, shape.channels(),
              " channels do not make heads of ", head_size_);
    }
    const size_t cycles_per_value = version_ == 4 ? 8 : head_size_ / 2;
    return {.tasks = {step.TasksFor(Sequences(step).size() * Heads(step),
                                    shape.elements() * cycles_per_value)}};
  }

  void Run(const Step& step, const Task& task) const override {
    const size_t heads = Heads(step);
    const Range share = task.Share(Sequences(step).size() * heads);
    ForEachSequence(step, [&](const weft_sequence& sequence, size_t row) {
      const Range mine = share.Within((&sequence - Sequences(step).data()) * heads, heads);
      for (size_t head = mine.begin; head < mine.end; ++head) {
        RunHead(step, sequence, row, head * head_size_);
      }
    });
  }

 private:
  enum Input {
    kKey = kFirstActivation,
    kValue,
    kDecay,
    kBonus,
    kRemoval = kBonus,
    kReceptance,
    kProbe
  };

  size_t Heads(const Step& step) const {
    return DivideRoundUp(Tokens(step).channels(), head_size_);
  }

  Shape DecayShape(const Step& step) const {
    const Shape& given = step.In(kDecay).shape;
    const size_t channels = Tokens(step).channels();
    if (version_ == 4 || (version_ == 6 && given.rank() == 1)) return {channels};
    return version_ == 6 && given.rows() == 1 ? Shape{1, channels} : Tokens(step);
  }

  void RunHead(const Step& step, const weft_sequence& sequence, size_t row, size_t column) const {
    const auto rows_of = [&](size_t input) -> InputRows {
      if (input >= step.inputs.size()) return {};
      const Tensor& tensor = step.In(input);
      return InputRows{tensor.As<float>(), tensor.shape.rows() > 1 ? tensor.row_stride : 0}.From(
          row, column);
    };
    const size_t channels = Tokens(step).channels();
    auto* state = reinterpret_cast<float*>(StateOf(step, sequence));
    kernel_({
        .tokens = sequence.length,
        .channels = std::min(head_size_, channels - column),
        .receptance = rows_of(kReceptance),
        .key = rows_of(kKey),
        .value = rows_of(kValue),
        .decay = rows_of(kDecay),
        .probe = rows_of(kProbe),
        .removal = rows_of(kRemoval),
        .bonus = rows_of(kBonus).data,
        .state = version_ == 4 ? OutputRows{state + column, channels}
                               : OutputRows{state + column * head_size_, head_size_},
        .output = step.Out().Floats().From(row, column),
    });
  }

  const int version_;
  const WkvKernel kernel_;
  const size_t head_size_;
};

}  // namespace

OpPtr weft::MakeWkv4(size_t state_offset, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Wkv>(kWkv4, 4, ActiveKernels().wkv.version4, kChannelsPerRun, state_offset);
}

OpPtr weft::MakeWkv6(size_t head_size, size_t state_offset, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Wkv>(kWkv6, 6, ActiveKernels().wkv.version6, head_size, state_offset);
}

OpPtr weft::MakeWkv7(size_t head_size, size_t state_offset, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Wkv>(kWkv7, 7, ActiveKernels().wkv.version7, head_size, state_offset);
}

weft_status weft_create_wkv4(weft_datatype datatype, size_t state_offset, uint32_t flags,
                             weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeWkv4(state_offset, flags); });
}

weft_status weft_reshape_wkv4(weft_operator_t op, size_t tokens, size_t channels,
                              size_t num_sequences, size_t slots, pthreadpool_t pool) {
  return Guard([&] {
    const Tensor rows = Expect(op, kWkv4).Activations({tokens, channels});
    const Tensor vector = FloatTensor({channels});
    op->Reshape({SequenceList(num_sequences), StateTable({slots}), rows, rows, vector, vector},
                pool);
  });
}

weft_status weft_setup_wkv4(weft_operator_t op, const void* key, const void* value,
                            const float* decay, const float* bonus, const weft_sequence* sequences,
                            void* const* state, void* output) {
  return SetupOperator(op, kWkv4, {sequences, state, key, value, decay, bonus}, output);
}

weft_status weft_create_wkv6(weft_datatype datatype, size_t head_size, size_t state_offset,
                             uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeWkv6(head_size, state_offset, flags); });
}

weft_status weft_reshape_wkv6(weft_operator_t op, size_t tokens, size_t channels, size_t decay_rows,
                              size_t num_sequences, size_t slots, pthreadpool_t pool) {
  return Guard([&] {
    const Tensor rows = Expect(op, kWkv6).Activations({tokens, channels});
    op->Reshape({SequenceList(num_sequences), StateTable({slots}), rows, rows,
                 op->Activations({decay_rows, channels}), FloatTensor({channels}), rows},
                pool);
  });
}

weft_status weft_setup_wkv6(weft_operator_t op, const void* receptance, const void* key,
                            const void* value, const void* decay, const float* bonus,
                            const weft_sequence* sequences, void* const* state, void* output) {
  return SetupOperator(op, kWkv6, {sequences, state, key, value, decay, bonus, receptance}, output);
}

weft_status weft_create_wkv7(weft_datatype datatype, size_t head_size, size_t state_offset,
                             uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeWkv7(head_size, state_offset, flags); });
}

weft_status weft_reshape_wkv7(weft_operator_t op, size_t tokens, size_t channels,
                              size_t num_sequences, size_t slots, pthreadpool_t pool) {
  return Guard([&] {
    const Tensor rows = Expect(op, kWkv7).Activations({tokens, channels});
    op->Reshape(
        {SequenceList(num_sequences), StateTable({slots}), rows, rows, rows, rows, rows, rows},
        pool);
  });
}

weft_status weft_setup_wkv7(weft_operator_t op, const void* receptance, const void* key,
                            const void* value, const void* decay, const void* probe,
                            const void* removal, const weft_sequence* sequences, void* const* state,
                            void* output) {
  return SetupOperator(op, kWkv7, {sequences, state, key, value, decay, removal, receptance, probe},
                       output);
}
