// Unary and binary operators, and fused chains of them, are all short programs. A program runs
// kernel after kernel on a strip that stays in the L1 cache, so fusing cannot change a result.
#include "src/microkernels/elementwise.h"

#include <algorithm>
#include <bit>

#include "src/operators/factories.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr size_t kMaxInstructions = 12;
constexpr size_t kStripValues = 512;

// Operands below kMaxInputs are inputs; kMaxInputs + i is the result of instruction i.
struct Instruction {
  ElementwiseKernel kernel;
  size_t a;
  size_t b;
};

// How the output is cut into strips: rectangles within its last two axes.
struct Strips {
  explicit Strips(const Step& step) {
    const Tensor& output = step.Out();
    flat = output.dense() && std::ranges::all_of(step.inputs, [&](const Tensor* input) {
             const size_t elements = input->shape.elements();
             return elements == 1 || (elements == output.shape.elements() && input->dense());
           });
    rows = flat ? 1 : output.shape.FromEnd(1);
    columns = flat ? output.shape.elements() : output.shape.channels();
    height = std::max<size_t>(kStripValues / columns, 1);
    across = DivideRoundUp(columns, kStripValues);
    down = DivideRoundUp(rows, height);
    count = output.shape.elements() / (rows * columns) * down * across;
  }

  bool flat;  // Whether all operands can be read as one long row.
  size_t rows, columns, height, across, down, count;
};

// The row of `input` that broadcasts to the first row of the output's matrix number `matrix`.
size_t FirstRowOfMatrix(const Shape& input, const Shape& output, size_t matrix) {
  size_t row = 0;
  size_t rows_per_index = input.FromEnd(1);
  for (size_t axis = 2; axis < input.rank(); ++axis) {
    if (input.FromEnd(axis) > 1) row += matrix % output.FromEnd(axis) * rows_per_index;
    rows_per_index *= input.FromEnd(axis);
    matrix /= output.FromEnd(axis);
  }
  return row;
}

class Elementwise : public Op {
 public:
  Elementwise(const char* name, size_t inputs, Vector<Instruction> program)
      : Op(name), inputs_(inputs), program_(std::move(program)) {}

  OpPtr Feed(const Elementwise& consumer, uint32_t fed_inputs) const {
    const size_t inputs = inputs_ + consumer.inputs_ - std::popcount(fed_inputs);
    if (inputs > kMaxInputs || program_.size() + consumer.program_.size() > kMaxInstructions) {
      return nullptr;
    }
    const auto renumber = [&](size_t operand) -> size_t {
      if (operand >= kMaxInputs) return operand + program_.size();
      if ((fed_inputs >> operand & 1) != 0) return kMaxInputs + program_.size() - 1;
      return inputs_ + std::popcount(~fed_inputs & ((1U << operand) - 1));
    };
    Vector<Instruction> program = program_;
    for (const Instruction& next : consumer.program_) {
      program.push_back({next.kernel, renumber(next.a), renumber(next.b)});
    }
    return MakeShared<Elementwise>("elementwise", inputs, std::move(program));
  }

  Plan Reshape(const Step& step) const override {
    Shape shape;
    for (const Tensor* input : step.inputs) {
      input->RequireType(weft_datatype_fp32, "an input");
      shape = Broadcast(shape, input->shape);
    }
    step.ShapeOutput(shape);
    return {.tasks = {step.TasksFor(DivideRoundUp(shape.elements(), kStripValues),
                                    shape.elements() * (program_.size() + 1) / 2)},
            .worker_scratch_bytes = (inputs_ + program_.size()) * kStripValues * sizeof(float)};
  }

  void Run(const Step& step, const Task& task) const override {
    const Strips strips(step);
    const Range share = task.Share(strips.count);
    for (size_t strip = share.begin; strip < share.end; ++strip) {
      RunStrip(step, strips, strip, reinterpret_cast<float*>(task.scratch));
    }
  }

 private:
  void RunStrip(const Step& step, const Strips& strips, size_t strip, float* scratch) const {
    const size_t column = strip % strips.across * kStripValues;
    const size_t row = strip / strips.across % strips.down * strips.height;
    const size_t matrix = strip / strips.across / strips.down;
    const size_t columns = std::min(kStripValues, strips.columns - column);
    const size_t rows = std::min(strips.height, strips.rows - row);
    const auto next_temporary = [&] {
      return OutputRows{std::exchange(scratch, scratch + kStripValues), columns};
    };

    std::array<InputRows, kMaxInputs + kMaxInstructions> operands;
    for (size_t i = 0; i < inputs_; ++i) {
      const Tensor& input = step.In(i);
      const InputRows matrix_rows = {
          input.Floats()[FirstRowOfMatrix(input.shape, step.Out().shape, matrix)],
          input.shape.FromEnd(1) > 1 ? input.row_stride : 0};
      const size_t width = strips.flat ? input.shape.elements() : input.shape.channels();
      if (width == strips.columns) {
        operands[i] = matrix_rows.From(row, column);
      } else {
        const OutputRows spread = next_temporary();
        kernels().elementwise.spread(rows, columns, matrix_rows.From(row), {}, spread);
        operands[i] = spread;
      }
    }

    for (size_t i = 0; i < program_.size(); ++i) {
      const OutputRows result = i + 1 < program_.size()
                                    ? next_temporary()
                                    : step.Out().Floats().From(matrix * strips.rows + row, column);
      program_[i].kernel(rows, columns, operands[program_[i].a], operands[program_[i].b], result);
      operands[kMaxInputs + i] = result;
    }
  }

  const size_t inputs_;
  const Vector<Instruction> program_;
};

constexpr char kUnary[] = "unary";
constexpr char kBinary[] = "binary";

}  // namespace

OpPtr weft::MakeUnary(weft_unary_operator function, uint32_t flags) {
  RequireFlags(flags);
  const size_t index = RequireEnum(function, kUnaryFunctions, "unary function");
  return MakeShared<Elementwise>(
      kUnary, 1, Vector<Instruction>{{ActiveKernels().elementwise.unary[index], 0, 0}});
}

OpPtr weft::MakeBinary(weft_binary_operator function, uint32_t flags) {
  RequireFlags(flags);
  const size_t index = RequireEnum(function, kBinaryFunctions, "binary function");
  return MakeShared<Elementwise>(
      kBinary, 2, Vector<Instruction>{{ActiveKernels().elementwise.binary[index], 0, 1}});
}

OpPtr weft::ChainElementwise(const Op& producer, const Op& consumer, uint32_t fed_inputs) {
  const auto* first = dynamic_cast<const Elementwise*>(&producer);
  const auto* second = dynamic_cast<const Elementwise*>(&consumer);
  return first != nullptr && second != nullptr ? first->Feed(*second, fed_inputs) : nullptr;
}

weft_status weft_create_unary(weft_datatype datatype, weft_unary_operator function, uint32_t flags,
                              weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeUnary(function, flags); });
}

weft_status weft_reshape_unary(weft_operator_t op, size_t rows, size_t channels,
                               size_t input_stride, size_t output_stride, pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kUnary).Reshape({FloatRows(rows, channels, input_stride)}, pool, output_stride);
  });
}

weft_status weft_setup_unary(weft_operator_t op, const void* input, void* output) {
  return Guard([&] { Expect(op, kUnary).Setup({input}, output); });
}

weft_status weft_create_binary(weft_datatype datatype, weft_binary_operator function,
                               uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeBinary(function, flags); });
}

weft_status weft_reshape_binary(weft_operator_t op, size_t num_a_dims, const size_t* a_dims,
                                size_t num_b_dims, const size_t* b_dims, pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kBinary)
        .Reshape({FloatTensor(Shape(num_a_dims, a_dims)), FloatTensor(Shape(num_b_dims, b_dims))},
                 pool);
  });
}

weft_status weft_setup_binary(weft_operator_t op, const void* a, const void* b, void* output) {
  return Guard([&] { Expect(op, kBinary).Setup({a, b}, output); });
}
