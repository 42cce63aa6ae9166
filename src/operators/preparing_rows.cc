// A row op that hands each row to the GEMM's preparation while it is in the cache. The output keeps
// its type and shape, but holds the prepared rows, one after the other.
#include "src/microkernels/gemm.h"
#include "src/operators/factories.h"
#include "src/operators/row_op.h"

namespace weft {
namespace {

class PreparingRows : public Op {
 public:
  PreparingRows(std::shared_ptr<const RowOp> inner, const ActivationFormat& format)
      : Op(inner->name()), inner_(std::move(inner)), format_(format) {}

  Plan Reshape(const Step& step) const override {
    const size_t inner_scratch = inner_->Reshape(step).worker_scratch_bytes;
    const Shape& shape = step.Out().shape;
    return {.tasks = {step.TasksFor(shape.rows(), 2 * shape.elements())},
            .worker_scratch_bytes = FloatRowBytes(step) + inner_scratch};
  }

  void Run(const Step& step, const Task& task) const override {
    const Shape& shape = step.Out().shape;
    const Rows<std::byte> prepared = {step.Out().data, format_.row_bytes(shape.channels())};
    auto* floats = reinterpret_cast<float*>(task.scratch);
    const Range rows = task.Share(shape.rows());
    for (size_t row = rows.begin; row < rows.end; ++row) {
      inner_->RunRow(step, row, floats, task.scratch + FloatRowBytes(step));
      format_.prepare_row(floats, shape.channels(), prepared[row]);
    }
  }

  Work WorkOf(const Step& step) const override { return inner_->WorkOf(step); }
  void AppendKernels(std::string& text) const override { text += Concat(" ", format_.name); }

 private:
  static size_t FloatRowBytes(const Step& step) {
    return RoundUp(CheckedProduct(step.Out().shape.channels(), sizeof(float)), kCacheLine);
  }

  const std::shared_ptr<const RowOp> inner_;
  const ActivationFormat& format_;
};

}  // namespace

OpPtr WritePreparedRows(const OpPtr& producer, const ActivationFormat& format) {
  auto inner = std::dynamic_pointer_cast<const RowOp>(producer);
  return inner != nullptr ? MakeShared<PreparingRows>(std::move(inner), format) : nullptr;
}

}  // namespace weft
