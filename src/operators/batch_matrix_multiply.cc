#include "src/microkernels/matmul.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr char kName[] = "batch_matrix_multiply";

Shape BatchOf(const Shape& shape) { return {shape.rank() - 2, shape.dims().data()}; }

Shape Matrices(std::span<const size_t> batch, size_t rows, size_t columns) {
  std::array<size_t, WEFT_MAX_TENSOR_DIMS + 2> dims = {};
  std::ranges::copy(batch, dims.begin());
  dims[batch.size()] = rows;
  dims[batch.size() + 1] = columns;
  return {batch.size() + 2, dims.data()};
}

// Tasks share out the panels of each block of rows of each matrix.
class BatchMatrixMultiply : public Op {
 public:
  explicit BatchMatrixMultiply(bool transposed) : Op(kName), transposed_(transposed) {}

  bool transposed() const { return transposed_; }

  Plan Reshape(const Step& step) const override {
    step.In(0).RequireType(weft_datatype_fp32, "a");
    step.In(1).RequireType(weft_datatype_fp32, "b");
    const Shape& a = step.In(0).shape;
    const Shape& b = step.In(1).shape;
    Require(a.rank() >= 2 && b.rank() >= 2 && a.channels() == b.FromEnd(transposed_ ? 0 : 1),
            "the shapes ", a, " and ", b, transposed_ ? " transposed" : "", " do not multiply");
    step.ShapeOutput(Matrices(Broadcast(BatchOf(a), BatchOf(b)).dims(), a.FromEnd(1),
                              b.FromEnd(transposed_ ? 1 : 0)));
    const Shape& output = step.Out().shape;
    if (output.elements() == 0) return {};
    const size_t blocks = output.rows() / a.FromEnd(1) * BlocksPerMatrix(output);
    const size_t cycles =
        CheckedProduct(output.elements() / 16 + blocks * output.channels() / 4, a.channels());
    return {.tasks = {step.TasksFor(blocks * Panels(output), cycles)},
            .worker_scratch_bytes = kernels().matmul.scratch_bytes};
  }

  void Run(const Step& step, const Task& task) const override {
    const Shape& output = step.Out().shape;
    const size_t height = output.FromEnd(1);
    const size_t blocks = BlocksPerMatrix(output);
    const size_t panels = Panels(output);
    const size_t panel_columns = kernels().matmul.panel_columns;
    const Range share = task.Share(output.rows() / height * blocks * panels);
    for (size_t block = share.begin / panels; block * panels < share.end; ++block) {
      const size_t matrix = block / blocks;
      const size_t row = block % blocks * kMaxMatmulRows;
      const Range mine = share.Within(block * panels, panels);
      const size_t column = mine.begin * panel_columns;
      const auto matrix_of = [&](const Tensor& input) {
        return input.Floats().From(FirstRowOfMatrix(input.shape, output, matrix));
      };
      const InputRows b = matrix_of(step.In(1));
      kernels().matmul.multiply({
          .rows = std::min(kMaxMatmulRows, height - row),
          .columns = std::min(mine.end * panel_columns, output.channels()) - column,
          .depth = step.In(0).shape.channels(),
          .a = matrix_of(step.In(0)).From(row),
          .b = transposed_ ? b.From(column) : b.From(0, column),
          .b_transposed = transposed_,
          .output = step.Out().Floats().From(matrix * height + row, column),
          .scratch = task.scratch,
      });
    }
  }

  Work WorkOf(const Step& step) const override {
    return {2 * step.Out().shape.elements() * step.In(0).shape.channels(), Op::WorkOf(step).bytes};
  }

 private:
  static size_t BlocksPerMatrix(const Shape& output) {
    return DivideRoundUp(output.FromEnd(1), kMaxMatmulRows);
  }
  size_t Panels(const Shape& output) const {
    return DivideRoundUp(output.channels(), kernels().matmul.panel_columns);
  }

  const bool transposed_;
};

}  // namespace

OpPtr weft::MakeBatchMatrixMultiply(uint32_t flags) {
  RequireFlags(flags, WEFT_FLAG_TRANSPOSE_B);
  return MakeShared<BatchMatrixMultiply>(flags != 0);
}

weft_status weft_create_batch_matrix_multiply(weft_datatype datatype, uint32_t flags,
                                              weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeBatchMatrixMultiply(flags); });
}

weft_status weft_reshape_batch_matrix_multiply(weft_operator_t op, size_t num_batch_dims,
                                               const size_t* batch_dims_a,
                                               const size_t* batch_dims_b, size_t m, size_t k,
                                               size_t n, pthreadpool_t pool) {
  return Guard([&] {
    const auto& multiply = static_cast<const BatchMatrixMultiply&>(Expect(op, kName).op());
    const auto operand = [&](const size_t* batch, size_t rows, size_t columns) {
      return op->Activations(Matrices(Shape(num_batch_dims, batch).dims(), rows, columns));
    };
    op->Reshape({operand(batch_dims_a, m, k),
                 multiply.transposed() ? operand(batch_dims_b, n, k) : operand(batch_dims_b, k, n)},
                pool);
  });
}

weft_status weft_setup_batch_matrix_multiply(weft_operator_t op, const void* a, const void* b,
                                             void* output) {
  return SetupOperator(op, kName, {a, b}, output);
}
