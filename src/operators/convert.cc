#include "src/operators/factories.h"
#include "src/operators/half_adapter.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr char kName[] = "convert";

class Convert : public Op {
 public:
  Convert(weft_datatype from, weft_datatype to) : Op(kName), from_(from), to_(to) {
    for (const weft_datatype type : {from, to}) {
      if (type >= weft_datatype_fp32 && type <= weft_datatype_bf16) continue;
      Fail(weft_status_unsupported_parameter, "convert takes f32, f16 or bf16, not ", type);
    }
  }

  bool ChecksOwnTypes() const override { return true; }
  weft_datatype OutputType(size_t /*output*/, weft_datatype /*datatype*/) const override {
    return to_;
  }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.ShapeOutput(shape, 0, to_);
    return {.tasks = {step.TasksFor(shape.elements(), shape.elements() / 4)}};
  }

  void Run(const Step& step, const Task& task) const override {
    ConvertShare(kernels(), task, step.In(0), step.Out());
  }

  View ViewOf(size_t /*output*/) const override {
    return from_ == to_ ? View::kWhole : View::kNone;
  }

 private:
  const weft_datatype from_;
  const weft_datatype to_;
};

}  // namespace

OpPtr weft::MakeConvert(weft_datatype input_type, weft_datatype output_type, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Convert>(input_type, output_type);
}

weft_status weft_create_convert(weft_datatype input_type, weft_datatype output_type, uint32_t flags,
                                weft_operator_t* op_out) {
  return CreateOperator(input_type, op_out,
                        [&] { return MakeConvert(input_type, output_type, flags); });
}

weft_status weft_reshape_convert(weft_operator_t op, size_t rows, size_t channels,
                                 size_t input_stride, size_t output_stride, pthreadpool_t pool) {
  return ReshapeRows(op, kName, rows, channels, input_stride, output_stride, pool);
}

weft_status weft_setup_convert(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kName, {input}, output);
}
