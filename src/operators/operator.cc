#include "src/operators/operator.h"

#include <algorithm>

using namespace weft;

weft_operator::weft_operator(OpPtr op, weft_datatype datatype, size_t num_outputs)
    : op_(std::move(op)), datatype_(datatype), num_outputs_(num_outputs) {}

void weft_operator::Reshape(std::initializer_list<Tensor> inputs, pthreadpool_t pool,
                            std::optional<size_t> output_stride) {
  // On copies, so that a failure leaves the operator as it was.
  Operands operands;
  Step step = {.op = op_.get(), .threads = ThreadCount(pool)};
  std::ranges::copy(inputs, operands.tensors.begin());
  operands.Attach(step, inputs.size(), num_outputs_);
  for (Tensor* output : step.outputs) output->datatype = datatype_;
  step.Reshape();
  if (output_stride) step.outputs[0]->SetRowStride(*output_stride);
  Buffer larger(step.plan.scratch_bytes > scratch_.size() ? step.plan.scratch_bytes : 0);
  worker_memory_.Reserve(step.threads, step.plan.worker_scratch_bytes);

  if (larger.size() > 0) scratch_ = std::move(larger);
  step.scratch = scratch_.data();
  step_ = step;
  operands_ = operands;
  operands_.Attach(step_, inputs.size(), num_outputs_);
  stage_ = Stage::kReshaped;
}

void weft_operator::Setup(std::initializer_list<Binding> inputs, std::span<void* const> outputs) {
  if (stage_ == Stage::kCreated) {
    Fail(weft_status_invalid_state, op_->name(), ": setup needs a reshape first");
  }
  const auto binding = [&](size_t i) {
    return i < inputs.size() ? inputs.begin()[i] : Binding(outputs[i - inputs.size()]);
  };
  const size_t count = inputs.size() + outputs.size();
  for (size_t i = 0; i < count; ++i) {
    const Shape& shape = operands_.tensors[i].shape;
    const bool optional = binding(i).optional || !operands_.tensors[i].present();
    Require(binding(i).data != nullptr || optional || shape.elements() == 0, op_->name(),
            ": buffer ", i + 1, " of ", count, ", of shape ", shape, ", is null");
  }
  step_.CheckSetup();
  for (size_t i = 0; i < count; ++i) {
    operands_.tensors[i].data = static_cast<std::byte*>(const_cast<void*>(binding(i).data));
  }
  stage_ = Stage::kReady;
}

void weft_operator::Run(pthreadpool_t pool) const {
  if (stage_ != Stage::kReady) {
    Fail(weft_status_invalid_state, op_->name(), ": running needs a setup after the last reshape");
  }
  step_.CheckData();
  Execute({&step_, 1}, worker_memory_, pool);
}

void weft::RequireF32(weft_datatype datatype) {
  if (datatype != weft_datatype_fp32) {
    Fail(weft_status_unsupported_parameter, "this operator takes f32 activations, not ", datatype);
  }
}

weft_operator& weft::Expect(weft_operator_t op, std::string_view name) {
  weft_operator& checked = Deref(op, "the operator");
  Require(checked.op().name() == name, "the operator is ", checked.op().name(), ", not ", name);
  return checked;
}

weft_status weft_run_operator(weft_operator_t op, pthreadpool_t pool) {
  return Guard([&] { Deref(op, "the operator").Run(pool); });
}

weft_status weft_delete_operator(weft_operator_t op) {
  delete op;
  return weft_status_success;
}
