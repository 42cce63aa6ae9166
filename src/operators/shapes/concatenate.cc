#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/shapes/copy_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "concatenate";

class Concatenate : public CopyOp {
 public:
  Concatenate(weft_datatype datatype, int32_t axis, size_t inputs)
      : CopyOp(kName, datatype), axis_(axis), inputs_(inputs) {}

  size_t inputs() const { return inputs_; }

  Plan Reshape(const Step& step) const override {
    step.In(0).RequireType(datatype(), "an input");
    const Shape& first = step.In(0).shape;
    const size_t axis = RequireAxis(axis_, first);
    PerAxis<size_t> dims = DimsOf(first);
    size_t total = 0;
    for (const Tensor* input : step.inputs) {
      input->RequireRank(datatype(), first.rank(), "an input");
      total += dims[axis] = input->shape[axis];
      Require(DimsOf(input->shape) == dims, "the shapes ", first, " and ", input->shape,
              " differ outside axis ", axis);
    }
    dims[axis] = total;
    return PlanCopy(step, first.rank(), dims);
  }

  void Run(const Step& step, const Task& task) const override {
    const size_t axis = RequireAxis(axis_, step.Out().shape);
    Corner output(step.Out());
    for (const Tensor* input : step.inputs) {
      Copy(task, input->shape, Corner(*input), output);
      output.Move(axis, input->shape[axis]);
    }
  }

  View ViewOf(size_t /*output*/) const override {
    return inputs_ == 1 ? View::kWhole : View::kNone;
  }

 private:
  const int32_t axis_;
  const size_t inputs_;
};

size_t InputsOf(weft_operator_t op) {
  return static_cast<const Concatenate&>(Expect(op, kName).op()).inputs();
}

}  // namespace

OpPtr weft::MakeConcatenate(weft_datatype datatype, int32_t axis, size_t num_inputs,
                            uint32_t flags) {
  RequireFlags(flags);
  Require(num_inputs > 0 && num_inputs <= kMaxInputs, "a concatenation has 1 to ", kMaxInputs,
          " inputs, not ", num_inputs);
  return MakeShared<Concatenate>(datatype, axis, num_inputs);
}

weft_status weft_create_concatenate(weft_datatype datatype, int32_t axis, size_t num_inputs,
                                    uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeConcatenate(datatype, axis, num_inputs, flags); });
}

weft_status weft_reshape_concatenate(weft_operator_t op, size_t num_dims, const size_t* input_dims,
                                     pthreadpool_t pool) {
  return Guard([&] {
    const size_t count = InputsOf(op);
    std::array<Tensor, kMaxInputs> inputs;
    for (size_t i = 0; i < count; ++i) {
      inputs[i] = op->Activations(Shape(num_dims, input_dims + i * num_dims));
    }
    op->Reshape(std::span(inputs).first(count), pool);
  });
}

weft_status weft_setup_concatenate(weft_operator_t op, const void* const* inputs, void* output) {
  return Guard([&] {
    const size_t count = InputsOf(op);
    std::array<weft_operator::Binding, kMaxInputs> bindings;
    std::copy_n(&Deref(inputs, "inputs"), count, bindings.begin());
    op->Setup(std::span(bindings).first(count), {&output, 1});
  });
}
