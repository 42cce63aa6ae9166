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

// The indices are the last input. Each names an entry of a table: one or more rows of the output.
class Lookup : public Op {
 public:
  using Op::Op;

  void CheckData(const Step& step) const override {
    if (Indices(step).computed) return;
    const size_t entries = TableEntries(step);
    ForEachIndex(step, {0, Indices(step).shape.elements()}, [&](size_t /*place*/, int32_t index) {
      Require(static_cast<size_t>(index) < entries, "the index ", index, " is outside the ",
              entries, " rows");
    });
  }

  // Only the entries that are named are read.
  Work WorkOf(const Step& step) const override {
    return {step.Out().shape.elements(), Indices(step).DenseBytes() + 2 * step.Out().DenseBytes()};
  }

 protected:
  // Shapes the output and returns the number of tasks.
  static size_t ReshapeOutput(const Step& step, std::span<const size_t> entry_dims,
                              weft_datatype datatype, size_t cycles_per_entry) {
    const Shape& indices = Indices(step).shape;
    Indices(step).RequireType(weft_datatype_int32, "the list of indices");
    std::array<size_t, 2 * WEFT_MAX_TENSOR_DIMS> dims = {};
    std::ranges::copy(entry_dims, std::ranges::copy(indices.dims(), dims.begin()).out);
    step.ShapeOutput(Shape(indices.rank() + entry_dims.size(), dims.data()), 0, datatype);
    const size_t count = step.Out().shape.elements() == 0 ? 0 : indices.elements();
    return step.TasksFor(count, count * cycles_per_entry);
  }

  // Calls copy(index, its place in the output) for the task's share, but zeroes those out of range.
  void CopyEntries(const Step& step, const Task& task, const auto& copy) const {
    const size_t count = Indices(step).shape.elements();
    const size_t entries = TableEntries(step);
    const size_t bytes = step.Out().DenseBytes() / count;
    ForEachIndex(step, task.Share(count), [&](size_t place, int32_t index) {
      const std::span<std::byte> output = {step.Out().data + place * bytes, bytes};
      if (static_cast<size_t>(index) < entries) return copy(index, output);
      std::memset(output.data(), 0, bytes);
    });
  }

 private:
  static const Tensor& Indices(const Step& step) { return *step.inputs.back(); }

  static void ForEachIndex(const Step& step, Range places, const auto& body) {
    const Tensor& indices = Indices(step);
    const size_t width = indices.shape.channels();
    const size_t gap = indices.row_stride - width;
    for (size_t i = places.begin; i < places.end; ++i) {
      body(i, indices.As<int32_t>()[gap == 0 ? i : i + i / width * gap]);
    }
  }

  virtual size_t TableEntries(const Step& step) const = 0;
};

class Gather : public Lookup {
 public:
  explicit Gather(weft_datatype datatype) : Lookup(kGather), datatype_(RequireDataType(datatype)) {}

  bool ChecksOwnTypes() const override { return true; }

  Plan Reshape(const Step& step) const override {
    const Tensor& input = step.In(0);
    input.RequireType(datatype_, "the input");
    Require(input.shape.rank() > 0, "the input has no axis to gather from");
    const size_t entry_bytes = input.DenseBytes() / std::max<size_t>(input.shape[0], 1);
    return {.tasks = {ReshapeOutput(step, input.shape.dims().subspan(1), datatype_,
                                    entry_bytes / 8 + 4)}};
  }

  void Run(const Step& step, const Task& task) const override {
    const Tensor& input = step.In(0);
    const bool dense = input.dense();
    const Rows<std::byte> rows = input.Bytes();
    const size_t row_bytes = input.shape.channels() * ElementBytes(datatype_);
    CopyEntries(step, task, [&](size_t index, std::span<std::byte> output) {
      const size_t bytes = output.size();
      if (dense) {
        std::memcpy(output.data(), rows.data + index * bytes, bytes);
        return;
      }
      const size_t height = bytes / row_bytes;
      for (size_t row = 0; row < height; ++row) {
        std::memcpy(&output[row * row_bytes], rows[index * height + row], row_bytes);
      }
    });
  }

 private:
  size_t TableEntries(const Step& step) const override { return step.In(0).shape[0]; }

  const weft_datatype datatype_;
};

class Embedding : public Lookup {
 public:
  explicit Embedding(WeightsPtr weights) : Lookup(kEmbedding), weights_(std::move(weights)) {}

  Plan Reshape(const Step& step) const override {
    return {.tasks = {ReshapeOutput(step, {&weights_->input_channels, 1}, weft_datatype_fp32,
                                    weights_->panel_bytes / 2)},
            .worker_scratch_bytes = kernels().gemm.scratch_bytes};
  }

  void Run(const Step& step, const Task& task) const override {
    CopyEntries(step, task, [&](size_t row, std::span<std::byte> output) {
      weights_->kernels.decode_column(weights_->Panel(row / weights_->panel_columns),
                                      row % weights_->panel_columns, weights_->input_channels,
                                      reinterpret_cast<float*>(output.data()), task.scratch);
    });
  }

 private:
  size_t TableEntries(const Step& /*step*/) const override { return weights_->output_channels; }

  const WeightsPtr weights_;
};

}  // namespace

OpPtr weft::MakeGather(weft_datatype datatype, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Gather>(datatype);
}

OpPtr weft::MakeEmbedding(weft_weights_t weights, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Embedding>(ShareWeights(weights));
}

weft_status weft_create_gather(weft_datatype datatype, uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeGather(datatype, flags); });
}

weft_status weft_reshape_gather(weft_operator_t op, size_t rows, size_t channels, size_t count,
                                pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kGather)
        .Reshape({op->Activations({rows, channels}), Tensor(weft_datatype_int32, {count})}, pool);
  });
}

weft_status weft_setup_gather(weft_operator_t op, const void* input, const int32_t* indices,
                              void* output) {
  return SetupOperator(op, kGather, {input, indices}, output);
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
  return SetupOperator(op, kEmbedding, {indices}, output);
}
