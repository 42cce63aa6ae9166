#include "src/operators/half_adapter.h"

#include <memory>

#include "src/microkernels/layout.h"

namespace weft {
namespace {

bool IsHalf(const Tensor& tensor) { return tensor.datatype == weft_datatype_fp16; }

// The step's scratch holds the inner op's own, the widened operands, and last the inner step.
class HalfAdapter : public Op {
 public:
  explicit HalfAdapter(OpPtr inner) : Op(inner->name()), inner_(std::move(inner)) {}

  Plan Reshape(const Step& step) const override {
    Inner inner(step);
    const Plan inner_plan = inner_->Reshape(inner.step);
    Plan plan = {.scratch_bytes = RoundUp(inner_plan.scratch_bytes, kCacheLine) + sizeof(Inner),
                 .worker_scratch_bytes = inner_plan.worker_scratch_bytes};
    std::copy_n(inner_plan.tasks.begin(), kInnerPhases, plan.tasks.begin() + 1);
    for (size_t i = 0; i < step.outputs.size(); ++i)
      step.outputs[i]->Reshape(inner.step.Out(i).shape);

    const auto plan_conversion = [&](std::span<Tensor* const> operands) {
      size_t values = 0;
      for (const Tensor* operand : operands) {
        values += IsHalf(*operand) ? operand->shape.elements() : 0;
        plan.scratch_bytes += WidenedBytes(*operand);
      }
      return step.TasksFor(values, values / 4);
    };
    plan.tasks.front() = std::max<size_t>(plan_conversion(step.inputs), 1);
    plan.tasks.back() = plan_conversion(step.outputs);
    return plan;
  }

  size_t CountTasks(const Step& step, size_t phase) const override {
    return inner_->CountTasks(InnerOf(step)->step, phase - 1);
  }

  void Run(const Step& step, const Task& task) const override {
    if (task.phase == 0) return Widen(step, task);
    const Step& inner = InnerOf(step)->step;
    if (task.phase <= kInnerPhases) {
      return inner_->Run(inner, {task.phase - 1, task.index, task.count, task.scratch});
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (IsHalf(step.Out(i))) ConvertShare(kernels(), task, inner.Out(i), step.Out(i));
    }
  }

  // These read no floats.
  void CheckSetup(const Step& step) const override { inner_->CheckSetup(step); }
  void CheckData(const Step& step) const override { inner_->CheckData(step); }
  Work WorkOf(const Step& step) const override { return inner_->WorkOf(step); }
  void AppendKernels(std::string& text) const override { inner_->AppendKernels(text); }

 private:
  static constexpr size_t kInnerPhases = Plan::kMaxPhases - 2;

  // The step with f32 for f16.
  struct alignas(kCacheLine) Inner {
    explicit Inner(const Step& outer) : step(outer) {
      operands.Attach(step, outer.inputs.size(), outer.outputs.size());
      Tensor* next = operands.tensors.data();
      for (const auto given : {outer.inputs, outer.outputs}) {
        for (const Tensor* tensor : given)
          *next++ = IsHalf(*tensor) ? FloatTensor(tensor->shape) : *tensor;
      }
      std::shift_left(step.plan.tasks.begin(), step.plan.tasks.end(), 1);
    }

    Step step;
    Operands operands;
  };

  static size_t WidenedBytes(const Tensor& tensor) {
    return IsHalf(tensor) ? RoundUp(tensor.shape.elements() * sizeof(float), kCacheLine) : 0;
  }

  static Inner* InnerOf(const Step& step) {
    return reinterpret_cast<Inner*>(step.scratch + step.plan.scratch_bytes) - 1;
  }

  // Also leaves the inner step for the later phases.
  void Widen(const Step& step, const Task& task) const {
    Inner* inner = task.index == 0 ? std::construct_at(InnerOf(step), step) : nullptr;
    auto* end = reinterpret_cast<std::byte*>(InnerOf(step));
    const size_t inputs = step.inputs.size();
    for (size_t i = 0; i < inputs + step.outputs.size(); ++i) {
      const Tensor& given = i < inputs ? step.In(i) : step.Out(i - inputs);
      if (!IsHalf(given)) continue;
      Tensor wide = FloatTensor(given.shape);
      wide.data = end -= WidenedBytes(given);
      if (inner != nullptr) inner->operands.tensors[i] = wide;
      if (i < inputs) ConvertShare(kernels(), task, given, wide);
    }
  }

  const OpPtr inner_;
};

}  // namespace

OpPtr AdaptToHalves(OpPtr op) {
  return op->ChecksOwnTypes() ? op : MakeShared<HalfAdapter>(std::move(op));
}

void ConvertShare(const Kernels& kernels, const Task& task, const Tensor& from, const Tensor& to) {
  const LayoutKernel convert = kernels.layout.Converter(from.datatype, to.datatype);
  if (!from.dense() || !to.dense()) {
    const Range rows = task.Share(from.shape.rows());
    return convert(rows.size(), from.shape.channels(), from.Bytes().From(rows.begin),
                   to.Bytes().From(rows.begin));
  }
  const Range values = task.ShareInBlocks(from.shape.elements(), kCacheLine);
  if (values.size() == 0) return;
  convert(1, values.size(), {from.data + values.begin * ElementBytes(from.datatype), 0},
          {to.data + values.begin * ElementBytes(to.datatype), 0});
}

}  // namespace weft
