// Gather and embedding: rows by index, from a tensor or from packed weights.
#include <cstring>

#include "src/microkernels/gemm.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/weights.h"

using namespace weft;

namespace {

constexpr char kGather[] = "gather";
constexpr char kEmbedding[] = "embedding";

// The indices are the last input.
class Lookup : public Op {
 public:
  using Op::Op;

  void CheckData(const Step& step) const override {
    const size_t rows = TableRows(step);
    for (const int32_t index : Indices(step)) {
      Require(index >= 0 && static_cast<size_t>(index) < rows, "the index ", index,
              " is outside the ", rows, " rows");
    }
  }

  void Run(const Step& step, const Task& task) const override {
    const Range share = task.Share(Indices(step).size());
    for (size_t i = share.begin; i < share.end; ++i) {
      CopyRow(step, Indices(step)[i], step.Out().Floats()[i], task.scratch);
    }
  }

 protected:
  // Shapes the output and returns the number of tasks.
  static size_t ReshapeRows(const Step& step, size_t channels, size_t cycles_per_row) {
    const Tensor& indices = *step.inputs.back();
    indices.RequireRank(weft_datatype_int32, 1, "the list of indices");
    const size_t count = indices.shape[0];
    step.ShapeOutput({count, channels});
    return step.TasksFor(channels == 0 ? 0 : count, count * cycles_per_row);
  }

 private:
  static std::span<const int32_t> Indices(const Step& step) {
    return step.inputs.back()->Elements<int32_t>();
  }

  virtual size_t TableRows(const Step& step) const = 0;
  virtual void CopyRow(const Step& step, size_t row, float* output, std::byte* scratch) const = 0;
};

class Gather : public Lookup {
 public:
  Gather() : Lookup(kGather) {}

  Plan Reshape(const Step& step) const override {
    step.In(0).RequireRank(weft_datatype_fp32, 2, "the input");
    const size_t channels = step.In(0).shape.channels();
    return {.tasks = {ReshapeRows(step, channels, channels / 2)}};
  }

 private:
  size_t TableRows(const Step& step) const override { return step.In(0).shape.rows(); }

  void CopyRow(const Step& step, size_t row, float* output, std::byte* /*scratch*/) const override {
    std::memcpy(output, step.In(0).Floats()[row], step.In(0).shape.channels() * sizeof(float));
  }
};

class Embedding : public Lookup {
 public:
  explicit Embedding(WeightsPtr weights) : Lookup(kEmbedding), weights_(std::move(weights)) {}

  Plan Reshape(const Step& step) const override {
    return {.tasks = {ReshapeRows(step, weights_->input_channels, weights_->panel_bytes / 2)},
            .worker_scratch_bytes = kernels().gemm.scratch_bytes};
  }

 private:
  size_t TableRows(const Step& /*step*/) const override { return weights_->output_channels; }

  void CopyRow(const Step& /*step*/, size_t row, float* output, std::byte* scratch) const override {
    weights_->kernels.decode_column(weights_->Panel(row / weights_->panel_columns),
                                    row % weights_->panel_columns, weights_->input_channels, output,
                                    scratch);
  }

  const WeightsPtr weights_;
};

}  // namespace

OpPtr weft::MakeGather(uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Gather>();
}

OpPtr weft::MakeEmbedding(weft_weights_t weights, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Embedding>(ShareWeights(weights));
}

weft_status weft_create_gather(weft_datatype datatype, uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeGather(flags); });
}

weft_status weft_reshape_gather(weft_operator_t op, size_t rows, size_t channels, size_t count,
                                pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kGather)
        .Reshape({FloatTensor({rows, channels}), Tensor(weft_datatype_int32, {count})}, pool);
  });
}

weft_status weft_setup_gather(weft_operator_t op, const void* input, const int32_t* indices,
                              void* output) {
  return Guard([&] { Expect(op, kGather).Setup({input, indices}, output); });
}

weft_status weft_create_embedding(weft_datatype datatype, weft_weights_t weights, uint32_t flags,
                                  weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeEmbedding(weights, flags); });
}

weft_status weft_reshape_embedding(weft_operator_t op, size_t count, pthreadpool_t pool) {
  return Guard(
      [&] { Expect(op, kEmbedding).Reshape({Tensor(weft_datatype_int32, {count})}, pool); });
}

weft_status weft_setup_embedding(weft_operator_t op, const int32_t* indices, void* output) {
  return Guard([&] { Expect(op, kEmbedding).Setup({indices}, output); });
}
