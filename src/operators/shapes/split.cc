#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/shapes/copy_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "split";

class Split : public CopyOp {
 public:
  Split(weft_datatype datatype, std::span<const size_t> channels) : CopyOp(kName, datatype) {
    starts_.push_back(0);
    for (const size_t count : channels) {
      Require(count > 0 && count <= kMaxSize, "a part cannot have ", count, " channels");
      starts_.push_back(starts_.back() + count);
    }
  }

  size_t channels() const { return starts_.back(); }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(datatype(), "the input");
    Require(shape.channels() == channels(), "the input has the shape ", shape,
            ", but the parts add up to ", channels(), " channels");
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      step.ShapeOutput(shape.WithChannels(starts_[i + 1] - starts_[i]), i, datatype());
    }
    return PlanCopy(step);
  }

  void Run(const Step& step, const Task& task) const override {
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      Corner part(step.In(0));
      part.data += ViewOffsetBytes(step, i);
      Copy(task, step.Out(i).shape, part, Corner(step.Out(i)));
    }
  }

  View ViewOf(size_t /*output*/) const override { return View::kStrided; }
  size_t ViewOffsetBytes(const Step& /*step*/, size_t output) const override {
    return starts_[output] * ElementBytes(datatype());
  }

 private:
  Vector<size_t> starts_;
};

}  // namespace

OpPtr weft::MakeSplit(weft_datatype datatype, size_t num_outputs, const size_t* channels,
                      uint32_t flags) {
  RequireFlags(flags);
  Require(num_outputs > 0 && num_outputs <= kMaxOutputs, "a split has 1 to ", kMaxOutputs,
          " outputs, not ", num_outputs);
  return MakeShared<Split>(datatype, std::span(&Deref(channels, "channels"), num_outputs));
}

weft_status weft_create_split(weft_datatype datatype, size_t num_outputs, const size_t* channels,
                              uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(
      datatype, op_out, [&] { return MakeSplit(datatype, num_outputs, channels, flags); },
      num_outputs);
}

weft_status weft_reshape_split(weft_operator_t op, size_t rows, pthreadpool_t pool) {
  return Guard([&] {
    const size_t channels = static_cast<const Split&>(Expect(op, kName).op()).channels();
    op->Reshape({op->Activations({rows, channels})}, pool);
  });
}

weft_status weft_setup_split(weft_operator_t op, const void* input, void* const* outputs) {
  return Guard([&] {
    const size_t count = Expect(op, kName).num_outputs();
    op->Setup({input}, {&Deref(outputs, "outputs"), count});
  });
}
