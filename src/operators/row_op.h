#pragma once

#include "src/operators/op.h"

namespace weft {

// An op that can compute any row of its one f32 output alone, and put it anywhere.
class RowOp : public Op {
 public:
  using Op::Op;

  // `scratch` is the worker's own.
  virtual void RunRow(const Step& step, size_t row, float* output, std::byte* scratch) const = 0;

  void Run(const Step& step, const Task& task) const override {
    const Range rows = task.Share(step.Out().shape.rows());
    for (size_t row = rows.begin; row < rows.end; ++row) {
      RunRow(step, row, step.Out().Floats()[row], task.scratch);
    }
  }

 protected:
  // For an output with the shape of input 0.
  static Plan PlanRows(const Step& step) {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(weft_datatype_fp32, "the input");
    Require(shape.channels() > 0, "the input, of shape ", shape, ", has no channels");
    step.ShapeOutput(shape);
    return {.tasks = {step.TasksFor(shape.rows(), shape.elements())}};
  }
};

}  // namespace weft
