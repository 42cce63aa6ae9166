// Unary and binary operators, and fused chains of them, are all short programs. A program runs
// kernel after kernel on a strip that stays in the L1 cache, so fusing cannot change a result.
#include "src/microkernels/elementwise.h"

#include <algorithm>
#include <bit>

#include "src/base/float16.h"
#include "src/microkernels/layout.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/row_op.h"

using namespace weft;

namespace {

constexpr size_t kMaxInstructions = 12;
constexpr size_t kStripValues = 1024;

// Operands below kMaxInputs are inputs; kMaxInputs + i is the result of instruction i.
struct Instruction {
  ElementwiseKernel kernel;
  size_t a = 0;
  size_t b = a;
  std::optional<std::array<float, 2>> constants;  // Read in the place of `b`.
  size_t temporary = 0;                           // The buffer of its result.
};
using Program = Vector<Instruction>;

// Gives each result the first buffer that no later instruction reads, and counts the buffers.
size_t AssignTemporaries(Program& program) {
  std::array<size_t, kMaxInstructions> busy_until = {};
  size_t count = 0;
  for (size_t i = 0; i < program.size(); ++i) {
    size_t& buffer = program[i].temporary = 0;
    while (busy_until[buffer] > i) ++buffer;
    for (size_t later = i + 1; later < program.size(); ++later) {
      if (program[later].a == kMaxInputs + i || program[later].b == kMaxInputs + i) {
        busy_until[buffer] = later;
      }
    }
    count = std::max(count, buffer + 1);
  }
  return count;
}

// How the output is cut into strips: rectangles within its last two axes.
struct Strips {
  // Each strip lies within one row.
  static Strips ByRow(const Step& step) {
    const Shape& shape = step.Out().shape;
    return {.rows = shape.FromEnd(1), .columns = shape.channels(), .height = 1};
  }

  static Strips Largest(const Step& step) {
    const Tensor& output = step.Out();
    const size_t elements = output.shape.elements();
    const bool flat = output.dense() && std::ranges::all_of(step.inputs, [&](const Tensor* input) {
                        const size_t own = input->shape.elements();
                        return own == 1 || (own == elements && input->dense());
                      });
    if (flat) return {.flat = true, .rows = 1, .columns = elements, .height = 1};
    Strips strips = ByRow(step);
    strips.height = std::max<size_t>(kStripValues / strips.columns, 1);
    return strips;
  }

  size_t across() const { return DivideRoundUp(columns, kStripValues); }
  size_t down() const { return height == 1 ? rows : DivideRoundUp(rows, height); }

  bool flat = false;  // Whether all operands are read as one long row.
  size_t rows, columns, height;
};

// Where a strip starts.
struct Cursor {
  Cursor(const Strips& strips, size_t strip) {
    if (strip == 0) return;
    const size_t band = strip / strips.across();
    column = strip % strips.across() * kStripValues;
    row = band % strips.down() * strips.height;
    matrix = band / strips.down();
  }

  void Advance(const Strips& strips) {
    if ((column += kStripValues) < strips.columns) return;
    column = 0;
    if ((row += strips.height) < strips.rows) return;
    row = 0;
    ++matrix;
  }

  size_t matrix = 0, row = 0, column = 0;
};

// Each input may be f32 or f16.
class Elementwise : public RowOp {
 public:
  Elementwise(const char* name, weft_datatype output_type, size_t inputs, Program program)
      : RowOp(name),
        output_type_(RequireFloatType(output_type)),
        inputs_(inputs),
        program_(std::move(program)),
        temporaries_(AssignTemporaries(program_)) {}

  OpPtr Feed(const Elementwise& consumer, uint32_t fed_inputs) const {
    Program program = program_;
    if (output_type_ == weft_datatype_fp16) {
      program.push_back({kernels().elementwise.round_to_f16, kMaxInputs + program.size() - 1});
    }
    const size_t before = program.size();
    const size_t inputs = inputs_ + consumer.inputs_ - std::popcount(fed_inputs);
    if (inputs > kMaxInputs || before + consumer.program_.size() > kMaxInstructions) return nullptr;
    const auto renumber = [&](size_t operand) -> size_t {
      if (operand >= kMaxInputs) return operand + before;
      if ((fed_inputs >> operand & 1) != 0) return kMaxInputs + before - 1;
      return inputs_ + std::popcount(~fed_inputs & ((1U << operand) - 1));
    };
    for (const Instruction& next : consumer.program_) {
      program.push_back({next.kernel, renumber(next.a), renumber(next.b), next.constants});
    }
    return MakeShared<Elementwise>("elementwise", consumer.output_type_, inputs,
                                   std::move(program));
  }

  bool ChecksOwnTypes() const override { return true; }

  Plan Reshape(const Step& step) const override {
    Shape shape;
    for (const Tensor* input : step.inputs) {
      if (input->datatype != weft_datatype_fp16) input->RequireType(weft_datatype_fp32, "an input");
      shape = Broadcast(shape, input->shape);
    }
    step.ShapeOutput(shape, 0, output_type_);
    return {.tasks = {step.TasksFor(DivideRoundUp(shape.elements(), kStripValues),
                                    shape.elements() * (program_.size() + 1) / 2)},
            .worker_scratch_bytes = (temporaries_ + inputs_) * kStripValues * sizeof(float)};
  }

  void Run(const Step& step, const Task& task) const override {
    const Strips strips = Strips::Largest(step);
    const size_t bands = strips.flat ? 1 : step.Out().shape.rows() / strips.rows * strips.down();
    RunStrips(step, strips, task.Share(bands * strips.across()), step.Out().Bytes(), task.scratch);
  }

  void RunRow(const Step& step, size_t row, float* output, std::byte* scratch) const override {
    const Strips strips = Strips::ByRow(step);
    RunStrips(step, strips, {row * strips.across(), (row + 1) * strips.across()},
              BytesOf(OutputRows{output, 0}), scratch);
  }

  Work WorkOf(const Step& step) const override {
    return {step.Out().shape.elements() * program_.size(), Op::WorkOf(step).bytes};
  }

 private:
  using Values = std::array<InputRows, kMaxInputs + kMaxInstructions>;

  struct Strip {
    OutputRows Buffer(size_t index) const { return {buffers[index], columns}; }

    Cursor start;
    size_t rows;
    size_t columns;
    OutputRows buffers;  // The temporaries, then one for each input.
  };

  static bool IsScalar(const Tensor& input) { return input.shape.elements() == 1; }

  template <class T>
  static Rows<std::byte> BytesOf(Rows<T> rows) {
    return {reinterpret_cast<std::byte*>(rows.data), rows.stride * sizeof(T)};
  }

  void RunStrips(const Step& step, const Strips& strips, Range share, Rows<std::byte> output,
                 std::byte* scratch) const {
    Cursor cursor(strips, share.begin);
    const OutputRows buffers = {reinterpret_cast<float*>(scratch), kStripValues};
    Values values;
    for (size_t i = 0; i < inputs_; ++i) {
      if (!IsScalar(step.In(i))) continue;
      const Strip widest = {{strips, 0}, 1, std::min(kStripValues, strips.columns), buffers};
      values[i] = {Read(step, strips, widest, i).data, 0};
    }
    for (size_t done = 0; done < share.size(); ++done, cursor.Advance(strips)) {
      const Strip strip = {cursor, std::min(strips.height, strips.rows - cursor.row),
                           std::min(kStripValues, strips.columns - cursor.column), buffers};
      for (size_t i = 0; i < inputs_; ++i) {
        if (!IsScalar(step.In(i))) values[i] = Read(step, strips, strip, i);
      }
      RunProgram(strip, values, output.From(cursor.matrix * strips.rows + cursor.row));
    }
  }

  // An input's part of the strip, in place where possible.
  InputRows Read(const Step& step, const Strips& strips, const Strip& strip, size_t index) const {
    const Tensor& input = step.In(index);
    const bool spreads =
        (strips.flat ? input.shape.elements() : input.shape.channels()) != strips.columns;
    const size_t stride = input.shape.FromEnd(1) > 1 ? input.row_stride : 0;
    size_t offset = strip.start.row * stride + (spreads ? 0 : strip.start.column);
    if (strip.start.matrix > 0) {
      offset +=
          FirstRowOfMatrix(input.shape, step.Out().shape, strip.start.matrix) * input.row_stride;
    }
    const OutputRows own = strip.Buffer(temporaries_ + index);
    InputRows rows = own;
    if (input.datatype == weft_datatype_fp16) {
      kernels().layout.Converter(weft_datatype_fp16, weft_datatype_fp32)(
          strip.rows, spreads ? 1 : strip.columns,
          BytesOf(Rows<Float16>{input.As<Float16>() + offset, stride}), BytesOf(own));
    } else {
      rows = {input.As<float>() + offset, stride};
    }
    if (!spreads) return rows;
    kernels().elementwise.spread(strip.rows, strip.columns, rows, {}, own);
    return own;
  }

  // `output` has the strip's whole rows.
  void RunProgram(const Strip& strip, Values& values, Rows<std::byte> output) const {
    const bool narrows = output_type_ == weft_datatype_fp16;
    const OutputRows floats = {reinterpret_cast<float*>(output.data),
                               output.stride / sizeof(float)};
    OutputRows result = {};
    for (size_t i = 0; i < program_.size(); ++i) {
      const Instruction& next = program_[i];
      result = narrows || i + 1 < program_.size() ? strip.Buffer(next.temporary)
                                                  : floats.From(0, strip.start.column);
      next.kernel(strip.rows, strip.columns, values[next.a],
                  next.constants ? InputRows{next.constants->data(), 0} : values[next.b], result);
      values[kMaxInputs + i] = result;
    }
    if (!narrows) return;
    kernels().layout.Converter(weft_datatype_fp32, weft_datatype_fp16)(
        strip.rows, strip.columns, BytesOf(result),
        output.From(0, strip.start.column * sizeof(Float16)));
  }

  const weft_datatype output_type_;
  const size_t inputs_;
  Program program_;
  const size_t temporaries_;
};

constexpr char kUnary[] = "unary";
constexpr char kClamp[] = "clamp";
constexpr char kBinary[] = "binary";

}  // namespace

OpPtr weft::MakeUnary(weft_datatype output_type, weft_unary_operator function, uint32_t flags) {
  RequireFlags(flags);
  const size_t index = RequireEnum(function, kUnaryFunctions, "unary function");
  return MakeShared<Elementwise>(kUnary, output_type, 1,
                                 Program{{ActiveKernels().elementwise.unary[index]}});
}

OpPtr weft::MakeClamp(weft_datatype output_type, float min, float max, uint32_t flags) {
  RequireFlags(flags);
  Require(min <= max, "the clamp from ", min, " to ", max, " is empty");
  return MakeShared<Elementwise>(
      kClamp, output_type, 1,
      Program{{.kernel = ActiveKernels().elementwise.clamp, .constants = std::array{min, max}}});
}

OpPtr weft::MakeBinary(weft_datatype output_type, weft_binary_operator function, uint32_t flags) {
  RequireFlags(flags);
  const size_t index = RequireEnum(function, kBinaryFunctions, "binary function");
  return MakeShared<Elementwise>(kBinary, output_type, 2,
                                 Program{{ActiveKernels().elementwise.binary[index], 0, 1}});
}

OpPtr weft::ChainElementwise(const Op& producer, const Op& consumer, uint32_t fed_inputs) {
  const auto* first = dynamic_cast<const Elementwise*>(&producer);
  const auto* second = dynamic_cast<const Elementwise*>(&consumer);
  return first != nullptr && second != nullptr ? first->Feed(*second, fed_inputs) : nullptr;
}

weft_status weft_create_unary(weft_datatype datatype, weft_unary_operator function, uint32_t flags,
                              weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeUnary(datatype, function, flags); });
}

weft_status weft_reshape_unary(weft_operator_t op, size_t rows, size_t channels,
                               size_t input_stride, size_t output_stride, pthreadpool_t pool) {
  return ReshapeRows(op, kUnary, rows, channels, input_stride, output_stride, pool);
}

weft_status weft_setup_unary(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kUnary, {input}, output);
}

weft_status weft_create_clamp(weft_datatype datatype, float output_min, float output_max,
                              uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeClamp(datatype, output_min, output_max, flags); });
}

weft_status weft_reshape_clamp(weft_operator_t op, size_t rows, size_t channels,
                               size_t input_stride, size_t output_stride, pthreadpool_t pool) {
  return ReshapeRows(op, kClamp, rows, channels, input_stride, output_stride, pool);
}

weft_status weft_setup_clamp(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kClamp, {input}, output);
}

weft_status weft_create_binary(weft_datatype datatype, weft_binary_operator function,
                               uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeBinary(datatype, function, flags); });
}

weft_status weft_reshape_binary(weft_operator_t op, size_t num_a_dims, const size_t* a_dims,
                                size_t num_b_dims, const size_t* b_dims, pthreadpool_t pool) {
  return Guard([&] {
    Expect(op, kBinary)
        .Reshape({op->Activations(Shape(num_a_dims, a_dims)),
                  op->Activations(Shape(num_b_dims, b_dims))},
                 pool);
  });
}

weft_status weft_setup_binary(weft_operator_t op, const void* a, const void* b, void* output) {
  return SetupOperator(op, kBinary, {a, b}, output);
}
