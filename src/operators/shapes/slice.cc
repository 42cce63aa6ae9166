#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/shapes/copy_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "slice";

class Slice : public CopyOp {
 public:
  Slice(weft_datatype datatype, size_t rank, const int64_t* offsets, const size_t* sizes)
      : CopyOp(kName, datatype),
        rank_(rank),
        offsets_(RequirePerAxis(rank, offsets, "offsets")),
        sizes_(RequirePerAxis(rank, sizes, "sizes")) {}

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireRank(datatype(), rank_, "the input");
    PerAxis<size_t> dims = {};
    for (size_t axis = 0; axis < rank_; ++axis) {
      const size_t start = Start(shape, axis);
      Require(start <= shape[axis] && sizes_[axis] <= shape[axis] - start, "the offset ",
              offsets_[axis], " and size ", sizes_[axis], " leave axis ", axis, " of the shape ",
              shape);
      dims[axis] = sizes_[axis] == 0 ? shape[axis] - start : sizes_[axis];
    }
    return PlanCopy(step, rank_, dims);
  }

  void Run(const Step& step, const Task& task) const override {
    Corner first(step.In(0));
    first.data += ViewOffsetBytes(step, 0);
    Copy(task, step.Out().shape, first, Corner(step.Out()));
  }

  // The rows that it takes must be consecutive, whatever the input's shape.
  View ViewOf(size_t /*output*/) const override {
    size_t axis = 0;
    while (axis < rank_ && sizes_[axis] == 1) ++axis;
    for (size_t inner = axis + 1; inner + 1 < rank_; ++inner) {
      if (!IsWhole(inner)) return View::kNone;
    }
    const bool one_row = axis + 1 >= rank_;
    return one_row || IsWhole(rank_ - 1) ? View::kWhole : View::kStrided;
  }

  size_t ViewOffsetBytes(const Step& step, size_t /*output*/) const override {
    const Corner input(step.In(0));
    size_t bytes = 0;
    for (size_t axis = 0; axis < rank_; ++axis) {
      bytes += Start(step.In(0).shape, axis) * input.strides[axis];
    }
    return bytes;
  }

 private:
  bool IsWhole(size_t axis) const { return offsets_[axis] == 0 && sizes_[axis] == 0; }

  // Past the axis's end, if the offset lies before its start.
  size_t Start(const Shape& shape, size_t axis) const {
    return static_cast<size_t>(offsets_[axis]) + (offsets_[axis] < 0 ? shape[axis] : 0);
  }

  const size_t rank_;
  const PerAxis<int64_t> offsets_;
  const PerAxis<size_t> sizes_;
};

}  // namespace

OpPtr weft::MakeSlice(weft_datatype datatype, size_t num_dims, const int64_t* offsets,
                      const size_t* sizes, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Slice>(datatype, num_dims, offsets, sizes);
}

weft_status weft_create_slice(weft_datatype datatype, size_t num_dims, const int64_t* offsets,
                              const size_t* sizes, uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeSlice(datatype, num_dims, offsets, sizes, flags); });
}

weft_status weft_reshape_slice(weft_operator_t op, size_t num_dims, const size_t* input_dims,
                               pthreadpool_t pool) {
  return ReshapeTensor(op, kName, num_dims, input_dims, pool);
}

weft_status weft_setup_slice(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kName, {input}, output);
}
