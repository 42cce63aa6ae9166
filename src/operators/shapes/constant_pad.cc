#include <cmath>
#include <cstring>
#include <limits>

#include "src/operators/conversion.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/shapes/copy_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "constant_pad";

class ConstantPad : public CopyOp {
 public:
  ConstantPad(weft_datatype datatype, size_t rank, const size_t* before, const size_t* after,
              float value)
      : CopyOp(kName, datatype),
        rank_(rank),
        before_(RequirePerAxis(rank, before, "pre_paddings")),
        after_(RequirePerAxis(rank, after, "post_paddings")) {
    Require(Widest() <= kMaxSize, "the padding ", Widest(), " is too large");
    Encode(value);
    const size_t bytes = ElementBytes(datatype);
    for (size_t i = bytes; i < pattern_.size(); ++i) pattern_[i] = pattern_[i - bytes];
  }

  Plan Reshape(const Step& step) const override {
    step.In(0).RequireRank(datatype(), rank_, "the input");
    PerAxis<size_t> dims = DimsOf(step.In(0).shape);
    for (size_t axis = 0; axis < rank_; ++axis) dims[axis] += before_[axis] + after_[axis];
    return PlanCopy(step, rank_, dims);
  }

  // Peels the two borders off one axis after the other, which leaves the input's box.
  void Run(const Step& step, const Task& task) const override {
    const Shape& input = step.In(0).shape;
    PerAxis<size_t> box = DimsOf(step.Out().shape);
    Corner corner(step.Out());
    for (size_t axis = 0; axis < rank_; ++axis) {
      const auto fill = [&](size_t start, size_t extent) {
        if (extent == 0) return;
        box[axis] = extent;
        FillShare(task, datatype(), std::span(box).first(rank_), pattern_,
                  Corner(corner).Move(axis, start));
      };
      fill(0, before_[axis]);
      fill(before_[axis] + input[axis], after_[axis]);
      box[axis] = input[axis];
      corner.Move(axis, before_[axis]);
    }
    Copy(task, input, Corner(step.In(0)), corner);
  }

  View ViewOf(size_t /*output*/) const override {
    return Widest() == 0 ? View::kWhole : View::kNone;
  }

 private:
  size_t Widest() const { return std::max(std::ranges::max(before_), std::ranges::max(after_)); }

  template <class Integer>
  void EncodeInteger(double value) {
    using Limits = std::numeric_limits<Integer>;
    Require(value >= Limits::min() && value <= Limits::max() && value == std::trunc(value),
            datatype(), " cannot hold the padding value ", value);
    const auto exact = static_cast<Integer>(value);
    std::memcpy(pattern_.data(), &exact, sizeof(exact));
  }

  void Encode(float value) {
    if (datatype() == weft_datatype_int32) return EncodeInteger<int32_t>(value);
    if (datatype() == weft_datatype_uint8) return EncodeInteger<uint8_t>(value);
    const Format& format = GetFormat(datatype());
    RequireFit(format.encode(&value, 1, pattern_.data()), format);
  }

  const size_t rank_;
  const PerAxis<size_t> before_;
  const PerAxis<size_t> after_;
  std::array<std::byte, 1024> pattern_;
};

}  // namespace

OpPtr weft::MakeConstantPad(weft_datatype datatype, size_t num_dims, const size_t* pre_paddings,
                            const size_t* post_paddings, float value, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<ConstantPad>(datatype, num_dims, pre_paddings, post_paddings, value);
}

weft_status weft_create_constant_pad(weft_datatype datatype, size_t num_dims,
                                     const size_t* pre_paddings, const size_t* post_paddings,
                                     float padding_value, uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] {
    return MakeConstantPad(datatype, num_dims, pre_paddings, post_paddings, padding_value, flags);
  });
}

weft_status weft_reshape_constant_pad(weft_operator_t op, size_t num_dims, const size_t* input_dims,
                                      pthreadpool_t pool) {
  return ReshapeTensor(op, kName, num_dims, input_dims, pool);
}

weft_status weft_setup_constant_pad(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kName, {input}, output);
}
