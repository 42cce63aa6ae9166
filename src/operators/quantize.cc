// Quantize and dequantize, through the records of the weight formats.
#include <cstring>

#include "src/operators/factories.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr char kQuantize[] = "quantize";
constexpr char kDequantize[] = "dequantize";

// Tasks share out pieces of rows.
class Codec : public Op {
 public:
  Codec(const char* name, weft_datatype weight_type) : Op(name), format_(GetFormat(weight_type)) {}

  const Format& format() const { return format_; }

  void AppendKernels(std::string& text) const override { text += Concat(" ", format_.name); }

 protected:
  static Plan PlanPieces(const Step& step, const Shape& values, size_t cycles) {
    return {.tasks = {step.TasksFor(values.rows() * PiecesPerRow(values), cycles)}};
  }

  // Calls body(values, their number, their bytes) for the task's share.
  void ForEachRun(const Task& task, const Tensor& floats, const Tensor& bytes,
                  const auto& body) const {
    const size_t pieces = PiecesPerRow(floats.shape);
    const Range share = task.Share(floats.shape.rows() * pieces);
    for (size_t row = share.begin / pieces; row * pieces < share.end; ++row) {
      const Range mine = share.Within(row * pieces, pieces);
      const size_t first = mine.begin * kPieceValues;
      const size_t end = std::min(mine.end * kPieceValues, floats.shape.channels());
      body(floats.Floats()[row] + first, end - first, bytes.Bytes()[row] + format_.Bytes(first));
    }
  }

 private:
  static constexpr size_t kPieceValues = 256;  // A whole number of blocks in every format.

  static size_t PiecesPerRow(const Shape& values) {
    return DivideRoundUp(values.channels(), kPieceValues);
  }

  const Format& format_;
};

class Quantize : public Codec {
 public:
  explicit Quantize(weft_datatype weight_type) : Codec(kQuantize, weight_type) {}

  weft_datatype OutputType(size_t /*output*/, weft_datatype /*datatype*/) const override {
    return weft_datatype_uint8;
  }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(weft_datatype_fp32, "the input");
    step.ShapeOutput(shape.WithChannels(format().Bytes(shape.channels())), 0, weft_datatype_uint8);
    return PlanPieces(step, shape, 4 * shape.elements());
  }

  void Run(const Step& step, const Task& task) const override {
    ForEachRun(task, step.In(0), step.Out(), [&](const float* values, size_t count, std::byte* to) {
      if (format().encode(values, count, to)) return;
      for (size_t done = 0; done < count; done += format().block_values) {
        const size_t size = std::min(format().block_values, count - done);
        std::byte* block = to + format().Bytes(done);
        if (!format().encode(values + done, size, block)) {
          std::memset(block, 0xff, format().Bytes(size));
        }
      }
    });
  }
};

class Dequantize : public Codec {
 public:
  Dequantize(weft_datatype weight_type, size_t channels)
      : Codec(kDequantize, weight_type),
        channels_(channels),
        row_bytes_(format().Bytes(channels)) {}

  size_t row_bytes() const { return row_bytes_; }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(weft_datatype_uint8, "the input");
    Require(shape.channels() == row_bytes_, "the input, of shape ", shape, ", needs rows of ",
            row_bytes_, " bytes for ", channels_, " values of ", format().name);
    step.ShapeOutput(shape.WithChannels(channels_));
    return PlanPieces(step, step.Out().shape, step.Out().shape.elements());
  }

  void Run(const Step& step, const Task& task) const override {
    ForEachRun(task, step.Out(), step.In(0), [&](float* values, size_t count, std::byte* from) {
      format().decode(from, count, values);
    });
  }

 private:
  const size_t channels_;
  const size_t row_bytes_;
};

}  // namespace

OpPtr weft::MakeQuantize(weft_datatype weight_type, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Quantize>(weight_type);
}

OpPtr weft::MakeDequantize(weft_datatype weight_type, size_t channels, uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<Dequantize>(weight_type, channels);
}

weft_status weft_create_quantize(weft_datatype datatype, weft_datatype weight_type, uint32_t flags,
                                 weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeQuantize(weight_type, flags); });
}

weft_status weft_reshape_quantize(weft_operator_t op, size_t rows, size_t channels,
                                  pthreadpool_t pool) {
  return ReshapeRows(op, kQuantize, rows, channels, channels, std::nullopt, pool);
}

weft_status weft_setup_quantize(weft_operator_t op, const void* input, uint8_t* output) {
  return SetupOperator(op, kQuantize, {input}, output);
}

weft_status weft_create_dequantize(weft_datatype datatype, weft_datatype weight_type,
                                   size_t channels, uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeDequantize(weight_type, channels, flags); });
}

weft_status weft_reshape_dequantize(weft_operator_t op, size_t rows, pthreadpool_t pool) {
  return Guard([&] {
    const size_t bytes = static_cast<const Dequantize&>(Expect(op, kDequantize).op()).row_bytes();
    op->Reshape({Tensor(weft_datatype_uint8, {rows, bytes})}, pool);
  });
}

weft_status weft_setup_dequantize(weft_operator_t op, const uint8_t* input, void* output) {
  return SetupOperator(op, kDequantize, {input}, output);
}
