#include <cmath>

#include "src/microkernels/row.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/row_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "norm";

class Norm : public RowOp {
 public:
  Norm(size_t kind, size_t groups, float epsilon)
      : RowOp(kName), kind_(kind), groups_(groups), epsilon_(epsilon) {}

  Plan Reshape(const Step& step) const override {
    const size_t channels = step.In(0).shape.channels();
    Require(channels % groups_ == 0, channels, " channels do not make ", groups_, " groups");
    step.In(kScale).RequireFloatsIfPresent({channels}, "the scale");
    step.In(kBias).RequireFloatsIfPresent({channels}, "the bias");
    return PlanRows(step);
  }

  void RunRow(const Step& step, size_t row, float* output, std::byte* /*scratch*/) const override {
    const Tensor& input = step.In(0);
    kernels().row.norm[kind_](groups_, input.shape.channels() / groups_, epsilon_,
                              input.Floats()[row], step.In(kScale).As<float>(),
                              step.In(kBias).As<float>(), output);
  }

 private:
  enum Input { kScale = 1, kBias };

  const size_t kind_;
  const size_t groups_;
  const float epsilon_;
};

}  // namespace

OpPtr weft::MakeNorm(weft_norm norm, size_t groups, float epsilon, uint32_t flags) {
  RequireFlags(flags);
  Require(groups > 0, "a norm needs at least one group");
  Require(std::isfinite(epsilon) && epsilon >= 0, "a norm's epsilon cannot be ", epsilon);
  return MakeShared<Norm>(RequireEnum(norm, kNorms, "kind of norm"), groups, epsilon);
}

weft_status weft_create_norm(weft_datatype datatype, weft_norm norm, size_t groups, float epsilon,
                             uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeNorm(norm, groups, epsilon, flags); });
}

weft_status weft_reshape_norm(weft_operator_t op, size_t rows, size_t channels, size_t input_stride,
                              size_t output_stride, pthreadpool_t pool) {
  return Guard([&] {
    const Tensor vector = FloatTensor({channels});
    Expect(op, kName).Reshape({op->ActivationRows(rows, channels, input_stride), vector, vector},
                              pool, output_stride);
  });
}

weft_status weft_setup_norm(weft_operator_t op, const void* input, const float* scale,
                            const float* bias, void* output) {
  return SetupOperator(op, kName, {input, Optional(scale), Optional(bias)}, output);
}
