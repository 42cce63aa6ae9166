#include <string_view>

#include "src/operators/factories.h"

using namespace weft;

namespace {

constexpr size_t kMaxTasks = size_t{1} << 30;

// Operands as the callbacks see them, with data only where `shows_data` says so.
struct Described {
  Described(std::span<Tensor* const> operands, bool (*shows_data)(const Tensor&)) {
    weft_tensor* next = tensors;
    for (const Tensor* operand : operands) {
      *next = {.datatype = operand->datatype,
               .num_dims = operand->shape.rank(),
               .row_stride = operand->row_stride,
               .data = shows_data(*operand) ? operand->data : nullptr};
      std::ranges::copy(operand->shape.dims(), (next++)->dims);
    }
  }

  weft_tensor tensors[kMaxInputs];
};

bool Never(const Tensor& /*tensor*/) { return false; }
bool Always(const Tensor& /*tensor*/) { return true; }
bool IfGiven(const Tensor& tensor) { return !tensor.computed; }

void RequireSuccess(weft_status status, const char* callback) {
  if (status == weft_status_success) return;
  Fail(status, "the ", callback, " callback returned the status ", static_cast<int>(status));
}

class Custom : public Op {
 public:
  explicit Custom(const weft_custom_params& params) : Op(name_), params_(params) {
    Require(params.reshape != nullptr && params.run != nullptr,
            "a custom node needs a reshape and a run callback");
    std::string_view(params.name != nullptr ? params.name : "custom")
        .copy(name_, sizeof(name_) - 1);
  }

  bool ChecksOwnTypes() const override { return true; }

  Plan Reshape(const Step& step) const override {
    for (Tensor* output : step.outputs) {
      RequireDataType(output->datatype);
      output->Reshape(step.inputs.empty() ? Shape() : step.In(0).shape);
    }
    Described outputs(step.outputs, Never);
    weft_custom_plan plan = {.threads = step.threads, .tasks = 1};
    RequireSuccess(params_.reshape(params_.context, Described(step.inputs, Never).tensors,
                                   outputs.tensors, &plan),
                   "reshape");
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      step.outputs[i]->Reshape(Shape(outputs.tensors[i].num_dims, outputs.tensors[i].dims));
    }
    Require(plan.tasks <= kMaxTasks, plan.tasks, " tasks are over the limit of ", kMaxTasks);
    Require(plan.scratch_bytes <= kMaxSize, plan.scratch_bytes, " bytes of scratch are too many");
    return {.tasks = {plan.tasks}, .worker_scratch_bytes = plan.scratch_bytes};
  }

  void CheckData(const Step& step) const override {
    if (params_.check == nullptr) return;
    RequireSuccess(params_.check(params_.context, Described(step.inputs, IfGiven).tensors),
                   "check");
  }

  void Run(const Step& step, const Task& task) const override {
    const weft_custom_task described = {task.index, task.count, task.scratch};
    params_.run(params_.context, Described(step.inputs, Always).tensors,
                Described(step.outputs, Always).tensors, &described);
  }

 private:
  const weft_custom_params params_;
  char name_[64] = {};
};

}  // namespace

OpPtr weft::MakeCustom(const weft_custom_params* params, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Custom>(Deref(params, "params"));
}
