#include "src/microkernels/row.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/row_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "row_sum";

class RowSum : public RowOp {
 public:
  RowSum() : RowOp(kName) {}

  Plan Reshape(const Step& step) const override { return PlanRows(step, 1); }

 private:
  void RunRow(const Step& /*step*/, size_t channels, const float* input,
              float* output) const override {
    *output = kernels().row.sum(channels, input);
  }
};

}  // namespace

OpPtr weft::MakeRowSum(uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<RowSum>();
}

weft_status weft_create_row_sum(weft_datatype datatype, uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeRowSum(flags); });
}

weft_status weft_reshape_row_sum(weft_operator_t op, size_t rows, size_t channels,
                                 size_t input_stride, pthreadpool_t pool) {
  return Guard([&] { Expect(op, kName).Reshape({FloatRows(rows, channels, input_stride)}, pool); });
}

weft_status weft_setup_row_sum(weft_operator_t op, const void* input, void* output) {
  return Guard([&] { Expect(op, kName).Setup({input}, output); });
}
