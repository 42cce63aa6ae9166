#include <algorithm>
#include <cmath>
#include <cstring>

#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/weights.h"

using namespace weft;

namespace {

constexpr char kName[] = "fully_connected";

// One weight matrix. Projection i adds input 1 + i and writes output i.
struct Projection {
  WeightsPtr weights;
  const GemmKernel* kernel;
  float min;
  float max;
};

// Prepares the input's rows once, then multiplies them by every projection.
class FullyConnected : public Op {
 public:
  explicit FullyConnected(Vector<Projection> projections)
      : Op(kName),
        projections_(std::move(projections)),
        activations_(*projections_[0].kernel->activations),
        depth_(projections_[0].weights->input_channels) {
    for (const Projection& projection : projections_) {
      panels_ += projection.weights->panels;
      weight_bytes_ += projection.weights->storage.size();
    }
  }

  size_t depth() const { return depth_; }
  size_t output_channels() const { return projections_[0].weights->output_channels; }

  OpPtr GroupWith(const FullyConnected& other) const {
    if (&other.activations_ != &activations_ ||
        projections_.size() + other.projections_.size() > kMaxOutputs) {
      return nullptr;
    }
    Vector<Projection> all = projections_;
    all.insert(all.end(), other.projections_.begin(), other.projections_.end());
    return MakeShared<FullyConnected>(std::move(all));
  }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireFloats(shape.WithChannels(depth_), "the input");
    for (size_t i = 0; i < projections_.size(); ++i) {
      const size_t channels = projections_[i].weights->output_channels;
      step.In(1 + i).RequireFloatsIfPresent({channels}, "the bias");
      step.ShapeOutput(shape.WithChannels(channels), i);
    }
    const size_t rows = shape.rows();
    const GemmKernels& gemm = kernels().gemm;
    return {
        .tasks = {step.TasksFor(rows, shape.elements()),
                  step.TasksFor(RowBlocks(rows) * panels_, weight_bytes_ / 32 * (rows + 3))},
        .scratch_bytes = CheckedProduct(rows * DivideRoundUp(depth_, activations_.chunk_values),
                                        activations_.chunk_bytes),
        .worker_scratch_bytes =
            gemm.scratch_bytes + std::min(rows, kMaxBlockRows) * gemm.panel_columns * sizeof(float),
    };
  }

  void Run(const Step& step, const Task& task) const override {
    const size_t rows = step.In(0).shape.rows();
    if (task.phase == 0) return Prepare(step, task.Share(rows));

    // The parts are panels, of each projection in turn, for each block of rows in turn.
    const size_t block_rows =
        RoundUp(DivideRoundUp(rows, RowBlocks(rows)), kernels().gemm.row_multiple);
    const Range share = task.Share(RowBlocks(rows) * panels_);
    for (size_t part = share.begin; part < share.end;) {
      const size_t first_row = part / panels_ * block_rows;
      size_t panel = part % panels_;
      size_t index = 0;
      for (; panel >= projections_[index].weights->panels; ++index) {
        panel -= projections_[index].weights->panels;
      }
      part += Multiply(step, index, {first_row, std::min(first_row + block_rows, rows)}, panel,
                       std::min(share.end - part, kMaxPanelsAtOnce), task.scratch);
    }
  }

 private:
  // A multiple of every tier's row_multiple.
  static constexpr size_t kMaxBlockRows = 144;
  // Few enough that the output is still in the cache for its bias and clamp.
  static constexpr size_t kMaxPanelsAtOnce = 16;

  static size_t RowBlocks(size_t rows) { return DivideRoundUp(rows, kMaxBlockRows); }

  std::byte* PreparedRow(const Step& step, size_t row) const {
    return step.scratch + row * activations_.chunk_bytes;
  }
  size_t ChunkStride(const Step& step) const {
    return step.In(0).shape.rows() * activations_.chunk_bytes;
  }

  void Prepare(const Step& step, Range rows) const {
    for (size_t row = rows.begin; row < rows.end; ++row) {
      activations_.prepare_row(step.In(0).Floats()[row], depth_, PreparedRow(step, row),
                               ChunkStride(step));
    }
  }

  // Does at least one of `panels` panels from `panel` on, and returns how many.
  size_t Multiply(const Step& step, size_t index, Range rows, size_t panel, size_t panels,
                  std::byte* scratch) const {
    const Projection& projection = projections_[index];
    const weft_weights& weights = *projection.weights;
    const size_t column = panel * weights.panel_columns;
    const size_t whole_panels =
        std::min(panels, (weights.output_channels - column) / weights.panel_columns);
    const OutputRows output = step.Out(index).Floats().From(rows.begin, column);
    GemmTask task = {.weights = weights.Panel(panel),
                     .panels = std::max<size_t>(whole_panels, 1),
                     .depth = depth_,
                     .activations = PreparedRow(step, rows.begin),
                     .chunk_stride = ChunkStride(step),
                     .rows = rows.size(),
                     .output = output,
                     .scratch = scratch};
    size_t columns = whole_panels * weights.panel_columns;
    if (whole_panels > 0) {
      projection.kernel->multiply(task);
    } else {  // The last panel is wider than what is left of the output.
      task.output = {reinterpret_cast<float*>(scratch + kernels().gemm.scratch_bytes),
                     weights.panel_columns};
      projection.kernel->multiply(task);
      columns = weights.output_channels - column;
      for (size_t row = 0; row < rows.size(); ++row) {
        std::memcpy(output[row], task.output[row], columns * sizeof(float));
      }
    }

    const ElementwiseKernels& elementwise = kernels().elementwise;
    if (const auto* bias = step.In(1 + index).As<float>()) {
      elementwise.binary[weft_binary_add](rows.size(), columns, output, {bias + column, 0}, output);
    }
    if (projection.min > -INFINITY || projection.max < INFINITY) {
      elementwise.clamp(rows.size(), columns, projection.min, projection.max, output);
    }
    return task.panels;
  }

  const Vector<Projection> projections_;
  const ActivationFormat& activations_;
  const size_t depth_;
  size_t panels_ = 0;
  size_t weight_bytes_ = 0;
};

}  // namespace

OpPtr weft::MakeFullyConnected(weft_weights_t weights, float output_min, float output_max,
                               uint32_t flags) {
  RequireFlags(flags, WEFT_FLAG_PRECISE);
  Require(output_min <= output_max, "the clamp from ", output_min, " to ", output_max, " is empty");
  WeightsPtr shared = ShareWeights(weights);
  const GemmKernel& kernel = flags != 0 ? shared->kernels.precise : shared->kernels.fast;
  return MakeShared<FullyConnected>(
      Vector<Projection>{{std::move(shared), &kernel, output_min, output_max}});
}

OpPtr weft::GroupFullyConnected(const Op& first, const Op& second) {
  const auto* a = dynamic_cast<const FullyConnected*>(&first);
  const auto* b = dynamic_cast<const FullyConnected*>(&second);
  return a != nullptr && b != nullptr ? a->GroupWith(*b) : nullptr;
}

weft_status weft_create_fully_connected(weft_datatype datatype, size_t input_stride,
                                        size_t output_stride, weft_weights_t weights,
                                        const float* bias, float output_min, float output_max,
                                        uint32_t flags, weft_operator_t* op_out) {
  return Guard([&] {
    weft_operator_t& result = Deref(op_out, "op_out");
    RequireF32(datatype);
    auto op = std::make_unique<weft_operator>(
        MakeFullyConnected(weights, output_min, output_max, flags), datatype, 1);
    op->fixed.input_stride = FloatRows(1, weights->input_channels, input_stride).row_stride;
    op->fixed.output_stride = FloatRows(1, weights->output_channels, output_stride).row_stride;
    if (bias != nullptr) op->fixed.bias.assign(bias, bias + weights->output_channels);
    result = op.release();
  });
}

weft_status weft_reshape_fully_connected(weft_operator_t op, size_t rows, pthreadpool_t pool) {
  return Guard([&] {
    const auto& layer = static_cast<const FullyConnected&>(Expect(op, kName).op());
    op->Reshape({FloatRows(rows, layer.depth(), op->fixed.input_stride),
                 FloatTensor({layer.output_channels()})},
                pool, op->fixed.output_stride);
  });
}

weft_status weft_setup_fully_connected(weft_operator_t op, const void* input, void* output) {
  return Guard([&] {
    const Vector<float>& bias = Expect(op, kName).fixed.bias;
    op->Setup({input, Optional(bias.empty() ? nullptr : bias.data())}, output);
  });
}
