// Split and reshape. A runtime makes their outputs views where it can; otherwise they copy.
#include <algorithm>
#include <cstring>

#include "src/operators/factories.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr char kSplit[] = "split";

// Indices, sequences and state tables are checked before a run, so no node may produce them.
void RequireFloatType(weft_datatype datatype) {
  if (datatype != weft_datatype_fp32 && datatype != weft_datatype_fp16) {
    Fail(weft_status_unsupported_parameter, "the input must be f32 or f16, not ", datatype);
  }
}

Plan PlanCopy(const Step& step) {
  const Shape& shape = step.In(0).shape;
  return {.tasks = {step.TasksFor(shape.elements() == 0 ? 0 : shape.rows(), shape.elements() / 2)}};
}

void CopyRows(Range rows, size_t bytes, Rows<std::byte> from, Rows<std::byte> to) {
  for (size_t row = rows.begin; row < rows.end; ++row) std::memcpy(to[row], from[row], bytes);
}

class Split : public Op {
 public:
  Split(weft_datatype datatype, std::span<const size_t> channels)
      : Op(kSplit), datatype_(datatype) {
    starts_.push_back(0);
    for (const size_t count : channels) {
      Require(count > 0 && count <= kMaxSize, "a part cannot have ", count, " channels");
      starts_.push_back(starts_.back() + count);
    }
  }

  size_t channels() const { return starts_.back(); }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(datatype_, "the input");
    Require(shape.channels() == channels(), "the input has the shape ", shape,
            ", but the parts add up to ", channels(), " channels");
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      step.ShapeOutput(shape.WithChannels(starts_[i + 1] - starts_[i]), i, datatype_);
    }
    return PlanCopy(step);
  }

  void Run(const Step& step, const Task& task) const override {
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      CopyRows(task.Share(step.In(0).shape.rows()), StartByte(i + 1) - StartByte(i),
               step.In(0).Bytes().From(0, StartByte(i)), step.Out(i).Bytes());
    }
  }

  View ViewOf(size_t /*output*/) const override { return View::kStrided; }
  size_t ViewOffsetBytes(const Step& /*step*/, size_t output) const override {
    return StartByte(output);
  }

 private:
  size_t StartByte(size_t output) const { return starts_[output] * ElementBytes(datatype_); }

  const weft_datatype datatype_;
  Vector<size_t> starts_;
};

class StaticReshape : public Op {
 public:
  explicit StaticReshape(const Shape& shape) : Op("static_reshape"), shape_(shape) {
    Require(std::ranges::count(shape.dims(), 0) <= 1, "only one dimension of ", shape,
            " can be inferred");
  }

  Plan Reshape(const Step& step) const override {
    const Tensor& input = step.In(0);
    RequireFloatType(input.datatype);
    size_t known = 1;
    for (const size_t dim : shape_.dims()) known *= std::max<size_t>(dim, 1);
    std::array<size_t, WEFT_MAX_TENSOR_DIMS> dims = {};
    std::ranges::replace_copy(shape_.dims(), dims.begin(), 0, input.shape.elements() / known);
    const Shape shape(shape_.rank(), dims.data());
    Require(shape.elements() == input.shape.elements(), "the input's shape ", input.shape,
            " does not fit ", shape_);
    step.ShapeOutput(shape, 0, input.datatype);
    return PlanCopy(step);
  }

  void Run(const Step& step, const Task& task) const override {
    const Tensor& input = step.In(0);
    const size_t row_bytes = input.shape.channels() * ElementBytes(input.datatype);
    CopyRows(task.Share(input.shape.rows()), row_bytes, input.Bytes(),
             {step.Out().data, row_bytes});
  }

  View ViewOf(size_t /*output*/) const override { return View::kDense; }

 private:
  const Shape shape_;
};

}  // namespace

OpPtr weft::MakeSplit(weft_datatype datatype, size_t num_outputs, const size_t* channels,
                      uint32_t flags) {
  RequireFlags(flags);
  RequireFloatType(datatype);
  Require(num_outputs > 0 && num_outputs <= kMaxOutputs, "a split has 1 to ", kMaxOutputs,
          " outputs, not ", num_outputs);
  return MakeShared<Split>(datatype, std::span(&Deref(channels, "channels"), num_outputs));
}

OpPtr weft::MakeStaticReshape(const Shape& shape, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<StaticReshape>(shape);
}

weft_status weft_create_split(weft_datatype datatype, size_t num_outputs, const size_t* channels,
                              uint32_t flags, weft_operator_t* op_out) {
  return Guard([&] {
    weft_operator_t& result = Deref(op_out, "op_out");
    result =
        new weft_operator(MakeSplit(datatype, num_outputs, channels, flags), datatype, num_outputs);
  });
}

weft_status weft_reshape_split(weft_operator_t op, size_t rows, pthreadpool_t pool) {
  return Guard([&] {
    const size_t channels = static_cast<const Split&>(Expect(op, kSplit).op()).channels();
    op->Reshape({Tensor(op->datatype(), {rows, channels})}, pool);
  });
}

weft_status weft_setup_split(weft_operator_t op, const void* input, void* const* outputs) {
  return Guard([&] {
    const size_t count = Expect(op, kSplit).num_outputs();
    op->Setup({input}, {&Deref(outputs, "outputs"), count});
  });
}
