#include "src/microkernels/rope.h"

#include "src/operators/factories.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr char kName[] = "rope";

class Rope : public Op {
 public:
  Rope(weft_datatype datatype, bool interleaved) : Op(kName), datatype_(datatype) {
    const auto& pairings = datatype == weft_datatype_fp16 ? kernels().rope.f16 : kernels().rope.f32;
    kernel_ = interleaved ? pairings.interleaved : pairings.split_half;
  }

  // f16 has kernels of its own, as fast as memory.
  bool ChecksOwnTypes() const override { return datatype_ == weft_datatype_fp16; }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(datatype_, "the input");
    step.In(1).RequireRank(datatype_, 2, "the table");
    Require(shape.rank() >= 3 && Tokens(shape) > 0 && Heads(shape) > 0 && shape.channels() > 0,
            "the input's shape ", shape, " must end in tokens, heads and channels, none of them 0");
    if (shape.channels() % 2 != 0) {
      Fail(weft_status_unsupported_parameter, shape.channels(), " channels do not make pairs");
    }
    step.ShapeOutput(shape, 0, datatype_);
    return {.tasks = {step.TasksFor(shape.rows() / Heads(shape), shape.elements() / 2)}};
  }

  void CheckSetup(const Step& step) const override {
    const Shape& input = step.In(0).shape;
    const Shape& table = step.In(1).shape;
    Require(table.rows() >= Tokens(input) && table.channels() == input.channels(),
            "a table of shape ", table, " does not fit an input of shape ", input);
  }

  void Run(const Step& step, const Task& task) const override {
    const Shape& shape = step.In(0).shape;
    const size_t heads = Heads(shape);
    const size_t heads_at_once = step.In(0).dense() ? heads : 1;
    const Rows<std::byte> input = step.In(0).Bytes();
    const Rows<std::byte> table = step.In(1).Bytes();
    const Rows<std::byte> output = step.Out().Bytes();
    const Range tokens = task.Share(shape.rows() / heads);
    size_t position = tokens.begin == 0 ? 0 : tokens.begin % Tokens(shape);
    for (size_t token = tokens.begin; token < tokens.end; ++token) {
      for (size_t row = token * heads; row < (token + 1) * heads; row += heads_at_once) {
        kernel_(heads_at_once, shape.channels(), input[row], table[position], output[row]);
      }
      if (++position == Tokens(shape)) position = 0;
    }
  }

 private:
  static size_t Tokens(const Shape& shape) { return shape.FromEnd(2); }
  static size_t Heads(const Shape& shape) { return shape.FromEnd(1); }

  const weft_datatype datatype_;
  RopeKernel kernel_;
};

}  // namespace

OpPtr weft::MakeRope(weft_datatype datatype, uint32_t flags) {
  RequireFlags(flags, WEFT_FLAG_ROPE_INTERLEAVED);
  return MakeShared<Rope>(RequireFloatType(datatype), flags != 0);
}

weft_status weft_create_rope(weft_datatype datatype, uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeRope(datatype, flags); });
}

weft_status weft_reshape_rope(weft_operator_t op, size_t batch, size_t tokens, size_t heads,
                              size_t channels, pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kName).Reshape(
        {op->Activations({batch, tokens, heads, channels}), op->Activations({tokens, channels})},
        pool);
  });
}

weft_status weft_setup_rope(weft_operator_t op, const void* input, const void* table,
                            void* output) {
  return SetupOperator(op, kName, {input, table}, output);
}
