#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/shapes/copy_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "transpose";

class Transpose : public CopyOp {
 public:
  Transpose(weft_datatype datatype, size_t rank, const size_t* permutation)
      : CopyOp(kName, datatype),
        rank_(rank),
        permutation_(RequirePerAxis(rank, permutation, "permutation")) {
    for (size_t axis = 0; axis < rank; ++axis) {
      Require(std::count(permutation, permutation + rank, axis) == 1,
              "the permutation must name axis ", axis, " once");
    }
  }

  Plan Reshape(const Step& step) const override {
    step.In(0).RequireRank(datatype(), rank_, "the input");
    return PlanCopy(step, rank_, Permute(DimsOf(step.In(0).shape)));
  }

  void Run(const Step& step, const Task& task) const override {
    Corner input(step.In(0));
    input.strides = Permute(input.strides);
    Copy(task, step.Out().shape, input, Corner(step.Out()));
  }

  View ViewOf(size_t /*output*/) const override {
    return std::ranges::is_sorted(std::span(permutation_).first(rank_)) ? View::kWhole
                                                                        : View::kNone;
  }

 private:
  PerAxis<size_t> Permute(const PerAxis<size_t>& values) const {
    PerAxis<size_t> permuted = {};
    for (size_t axis = 0; axis < rank_; ++axis) permuted[axis] = values[permutation_[axis]];
    return permuted;
  }

  const size_t rank_;
  const PerAxis<size_t> permutation_;
};

}  // namespace

OpPtr weft::MakeTranspose(weft_datatype datatype, size_t num_dims, const size_t* permutation,
                          uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Transpose>(datatype, num_dims, permutation);
}

weft_status weft_create_transpose(weft_datatype datatype, size_t num_dims,
                                  const size_t* permutation, uint32_t flags,
                                  weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeTranspose(datatype, num_dims, permutation, flags); });
}

weft_status weft_reshape_transpose(weft_operator_t op, size_t num_dims, const size_t* input_dims,
                                   pthreadpool_t pool) {
  return ReshapeTensor(op, kName, num_dims, input_dims, pool);
}

weft_status weft_setup_transpose(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kName, {input}, output);
}
