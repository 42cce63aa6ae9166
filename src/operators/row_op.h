#pragma once

#include "src/operators/op.h"

namespace weft {

// An op that turns each row of input 0 into that row of the output.
class RowOp : public Op {
 public:
  using Op::Op;

  void Run(const Step& step, const Task& task) const final {
    const Range rows = task.Share(step.In(0).shape.rows());
    for (size_t row = rows.begin; row < rows.end; ++row) {
      RunRow(step, step.In(0).shape.channels(), step.In(0).Floats()[row], step.Out().Floats()[row]);
    }
  }

 protected:
  static Plan PlanRows(const Step& step) {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(weft_datatype_fp32, "the input");
    Require(shape.channels() > 0, "the input, of shape ", shape, ", has no channels");
    step.ShapeOutput(shape);
    return {.tasks = {step.TasksFor(shape.rows(), shape.elements())}};
  }

 private:
  virtual void RunRow(const Step& step, size_t channels, const float* input,
                      float* output) const = 0;
};

}  // namespace weft
