#include "src/microkernels/row.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/row_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "softmax";

class Softmax : public RowOp {
 public:
  Softmax() : RowOp(kName) {}

  Plan Reshape(const Step& step) const override { return PlanRows(step); }

  void RunRow(const Step& step, size_t row, float* output, std::byte* /*scratch*/) const override {
    kernels().row.softmax(step.In(0).shape.channels(), step.In(0).Floats()[row], output);
  }
};

}  // namespace

OpPtr weft::MakeSoftmax(uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Softmax>();
}

weft_status weft_create_softmax(weft_datatype datatype, uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeSoftmax(flags); });
}

weft_status weft_reshape_softmax(weft_operator_t op, size_t rows, size_t channels,
                                 size_t input_stride, size_t output_stride, pthreadpool_t pool) {
  return ReshapeRows(op, kName, rows, channels, input_stride, output_stride, pool);
}

weft_status weft_setup_softmax(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kName, {input}, output);
}
