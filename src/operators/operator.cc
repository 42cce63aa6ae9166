#include "src/operators/operator.h"

#include <algorithm>

#include "src/operators/half_adapter.h"

using namespace weft;

weft_operator::weft_operator(OpPtr op, weft_datatype datatype, size_t num_outputs)
    : op_(std::move(op)),
      adapted_(datatype == weft_datatype_fp16 ? AdaptToHalves(op_) : op_),
      datatype_(datatype),
      num_outputs_(num_outputs) {
  if (!op_->ChecksOwnTypes()) RequireFloatType(datatype);
}

void weft_operator::Reshape(std::span<const Tensor> inputs, pthreadpool_t pool,
                            std::optional<size_t> output_stride) {
  // On copies, so that a failure leaves the operator as it was.
  Operands operands;
  Step step = {.op = adapted_.get(), .threads = ThreadCount(pool)};
  std::ranges::copy(inputs, operands.tensors.begin());
  operands.Attach(step, inputs.size(), num_outputs_);
  for (size_t i = 0; i < num_outputs_; ++i) {
    step.outputs[i]->datatype = op_->OutputType(i, datatype_);
  }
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

void weft_operator::Setup(std::span<const Binding> inputs, std::span<void* const> outputs) {
  if (stage_ == Stage::kCreated) {
    Fail(weft_status_invalid_state, op_->name(), ": setup needs a reshape first");
  }
  const auto binding = [&](size_t i) {
    return i < inputs.size() ? inputs[i] : Binding(outputs[i - inputs.size()]);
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

weft_operator& weft::Expect(weft_operator_t op, std::string_view name) {
  weft_operator& checked = Deref(op, "the operator");
  Require(checked.op().name() == name, "the operator is ", checked.op().name(), ", not ", name);
  return checked;
}

weft_status weft::ReshapeRows(weft_operator_t op, std::string_view name, size_t rows,
                              size_t channels, size_t input_stride,
                              std::optional<size_t> output_stride, pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, name).Reshape({op->ActivationRows(rows, channels, input_stride)}, pool,
                             output_stride);
  });
}

weft_status weft::ReshapeTensor(weft_operator_t op, std::string_view name, size_t num_dims,
                                const size_t* dims, pthreadpool_t pool) {
  return Guard([&] { Expect(op, name).Reshape({op->Activations(Shape(num_dims, dims))}, pool); });
}

weft_status weft::SetupOperator(weft_operator_t op, std::string_view name,
                                std::initializer_list<weft_operator::Binding> inputs,
                                void* output) {
  return Guard([&] { Expect(op, name).Setup(inputs, output); });
}

weft_status weft_run_operator(weft_operator_t op, pthreadpool_t pool) {
  return Guard([&] { Deref(op, "the operator").Run(pool); });
}

weft_status weft_delete_operator(weft_operator_t op) {
  delete op;
  return weft_status_success;
}
