#include "src/operators/factories.h"
#include "src/operators/shapes/copy_op.h"

using namespace weft;

namespace {

class StaticReshape : public CopyOp {
 public:
  StaticReshape(weft_datatype datatype, const Shape& shape)
      : CopyOp("static_reshape", datatype), shape_(shape) {
    Require(std::ranges::count(shape.dims(), 0) <= 1, "only one dimension of ", shape,
            " can be inferred");
  }

  Plan Reshape(const Step& step) const override {
    const Tensor& input = step.In(0);
    input.RequireType(datatype(), "the input");
    size_t known = 1;
    for (const size_t dim : shape_.dims()) known *= std::max<size_t>(dim, 1);
    PerAxis<size_t> dims = {};
    std::ranges::replace_copy(shape_.dims(), dims.begin(), 0, input.shape.elements() / known);
    const Plan plan = PlanCopy(step, shape_.rank(), dims);
    Require(step.Out().shape.elements() == input.shape.elements(), "the input's shape ",
            input.shape, " does not fit ", shape_);
    return plan;
  }

  void Run(const Step& step, const Task& task) const override {
    Tensor dense(datatype(), step.In(0).shape);
    dense.data = step.Out().data;
    Copy(task, dense.shape, Corner(step.In(0)), Corner(dense));
  }

  View ViewOf(size_t /*output*/) const override { return View::kDense; }

 private:
  const Shape shape_;
};

}  // namespace

OpPtr weft::MakeStaticReshape(weft_datatype datatype, const Shape& shape, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<StaticReshape>(datatype, shape);
}
