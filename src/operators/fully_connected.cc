#include <algorithm>
#include <cmath>
#include <cstring>

#include "src/microkernels/elementwise.h"
#include "src/microkernels/gemm.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/weights.h"

using namespace weft;

namespace {

constexpr char kName[] = "fully_connected";

// One weight matrix. Projection i reads input 2i, adds input 2i + 1 and writes output i.
struct Projection {
  WeightsPtr weights;
  const GemmKernel* kernel;
  float min;
  float max;
};

// A projection's share of a step.
struct Product {
  const Projection& projection;
  const Tensor& input;
  const Tensor& bias;
  const Tensor& output;
  std::byte* prepared;  // The input, as the kernel reads it.
  bool prepares;        // Otherwise an earlier product has the same prepared input.

  size_t rows() const { return input.shape.rows(); }
  const ActivationFormat& activations() const { return *projection.kernel->activations; }
  size_t RowBytes() const { return activations().row_bytes(input.shape.channels()); }
  std::byte* PreparedRow(size_t row) const { return prepared + row * RowBytes(); }
  size_t PreparedBytes() const { return RoundUp(CheckedProduct(rows(), RowBytes()), kCacheLine); }
};

// Prepares the inputs' rows in one phase, then multiplies in another.
class FullyConnected : public Op {
 public:
  explicit FullyConnected(Vector<Projection> projections)
      : Op(kName), projections_(std::move(projections)) {}

  const weft_weights& first_weights() const { return *projections_[0].weights; }

  OpPtr GroupWith(const FullyConnected& other) const {
    if (projections_.size() + other.projections_.size() > kMaxOutputs) return nullptr;
    Vector<Projection> all = projections_;
    all.insert(all.end(), other.projections_.begin(), other.projections_.end());
    return MakeShared<FullyConnected>(std::move(all));
  }

  Plan Reshape(const Step& step) const override {
    for (size_t i = 0; i < projections_.size(); ++i) {
      const weft_weights& weights = *projections_[i].weights;
      const Tensor& input = step.In(2 * i);
      input.RequireFloats(input.shape.WithChannels(weights.input_channels), "the input");
      step.In(2 * i + 1).RequireFloatsIfPresent({weights.output_channels}, "the bias");
      step.ShapeOutput(input.shape.WithChannels(weights.output_channels), i);
    }
    size_t values = 0;
    size_t bytes = 0;
    size_t panels = 0;
    ForEachProduct(step, [&](const Product& product) {
      panels += product.projection.weights->panels;
      if (!product.prepares) return;
      values += product.input.shape.elements();
      bytes += product.PreparedBytes();
    });
    const GemmKernels& gemm = kernels().gemm;
    const size_t blocks = RowBlocks(step);
    return {.tasks = {step.TasksFor(MostRows(step), values),
                      step.TasksFor(blocks * panels, blocks * CyclesPerBlock(step))},
            .scratch_bytes = bytes,
            .worker_scratch_bytes =
                gemm.scratch_bytes + kMaxBlockRows * gemm.panel_columns * sizeof(float)};
  }

  void Run(const Step& step, const Task& task) const override {
    if (task.phase == 0) return Prepare(step, task);
    // Products differ in depth and format, so tasks share out their cycles, not their panels.
    const size_t blocks = RowBlocks(step);
    const size_t block_cycles = CyclesPerBlock(step);
    const Range share = task.Share(blocks * block_cycles);
    for (size_t block = share.begin / block_cycles; block * block_cycles < share.end; ++block) {
      size_t earlier = block * block_cycles;
      ForEachProduct(step, [&](const Product& product) {
        const size_t each = CyclesPerPanel(*product.projection.weights, product.rows());
        const size_t cycles = product.projection.weights->panels * each;
        const Range mine = share.Within(std::exchange(earlier, earlier + cycles), cycles);
        if (mine.size() == 0) return;
        Multiply(product, RowsOfBlock(product.rows(), block, blocks),
                 {DivideRoundUp(mine.begin, each), DivideRoundUp(mine.end, each)}, task.scratch);
      });
    }
  }

 private:
  // A multiple of every tier's row_multiple, whose prepared inputs mostly stay in the L2 cache.
  static constexpr size_t kMaxBlockRows = 144;
  // Few enough that the output is still in the cache for its bias and clamp.
  static constexpr size_t kMaxPanelRowsAtOnce = 16 * kMaxBlockRows;

  static size_t MostRows(const Step& step) {
    size_t rows = 0;
    for (const Tensor* output : step.outputs) rows = std::max(rows, output->shape.rows());
    return rows;
  }

  static size_t RowBlocks(const Step& step) { return DivideRoundUp(MostRows(step), kMaxBlockRows); }

  Range RowsOfBlock(size_t rows, size_t block, size_t blocks) const {
    const size_t each = RoundUp(DivideRoundUp(rows, blocks), kernels().gemm.row_multiple);
    return {std::min(block * each, rows), std::min((block + 1) * each, rows)};
  }

  static size_t CyclesPerPanel(const weft_weights& weights, size_t rows) {
    return DivideRoundUp(weights.panel_bytes * (std::min(rows, kMaxBlockRows) + 3), 32);
  }

  size_t CyclesPerBlock(const Step& step) const {
    size_t cycles = 0;
    for (size_t i = 0; i < projections_.size(); ++i) {
      const weft_weights& weights = *projections_[i].weights;
      cycles += weights.panels * CyclesPerPanel(weights, step.Out(i).shape.rows());
    }
    return cycles;
  }

  void ForEachProduct(const Step& step, const auto& body) const {
    std::array<size_t, kMaxOutputs> offsets;
    size_t end = 0;
    for (size_t i = 0; i < projections_.size(); ++i) {
      size_t twin = 0;
      while (&step.In(2 * twin) != &step.In(2 * i) ||
             projections_[twin].kernel->activations != projections_[i].kernel->activations) {
        ++twin;
      }
      offsets[i] = twin == i ? end : offsets[twin];
      const Product product = {projections_[i],           step.In(2 * i),
                               step.In(2 * i + 1),        step.Out(i),
                               step.scratch + offsets[i], twin == i};
      if (product.prepares) end += product.PreparedBytes();
      body(product);
    }
  }

  void Prepare(const Step& step, const Task& task) const {
    ForEachProduct(step, [&](const Product& product) {
      const Range rows = task.Share(product.prepares ? product.rows() : 0);
      for (size_t row = rows.begin; row < rows.end; ++row) {
        product.activations().prepare_row(product.input.Floats()[row],
                                          product.input.shape.channels(), product.PreparedRow(row));
      }
    });
  }

  void Multiply(const Product& product, Range rows, Range panels, std::byte* scratch) const {
    if (rows.size() == 0) return;
    for (size_t panel = panels.begin; panel < panels.end;) {
      panel +=
          MultiplyPanels(product, rows, panel,
                         std::min(panels.end - panel, kMaxPanelRowsAtOnce / rows.size()), scratch);
    }
  }

  // Does at least one of `panels` panels from `panel` on, and returns how many.
  size_t MultiplyPanels(const Product& product, Range rows, size_t panel, size_t panels,
                        std::byte* scratch) const {
    const Projection& projection = product.projection;
    const weft_weights& weights = *projection.weights;
    const size_t column = panel * weights.panel_columns;
    const size_t whole_panels =
        std::min(panels, (weights.output_channels - column) / weights.panel_columns);
    const OutputRows output = product.output.Floats().From(rows.begin, column);
    GemmTask task = {.weights = weights.Panel(panel),
                     .panels = std::max<size_t>(whole_panels, 1),
                     .depth = weights.input_channels,
                     .activations = product.PreparedRow(rows.begin),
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
    if (const auto* bias = product.bias.As<float>()) {
      elementwise.binary[weft_binary_add](rows.size(), columns, output, {bias + column, 0}, output);
    }
    if (projection.min > -INFINITY || projection.max < INFINITY) {
      elementwise.clamp(rows.size(), columns, projection.min, projection.max, output);
    }
    return task.panels;
  }

  const Vector<Projection> projections_;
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
    op->stored.input_stride = FloatRows(1, weights->input_channels, input_stride).row_stride;
    op->stored.output_stride = FloatRows(1, weights->output_channels, output_stride).row_stride;
    if (bias != nullptr) op->stored.bias.assign(bias, bias + weights->output_channels);
    result = op.release();
  });
}

weft_status weft_reshape_fully_connected(weft_operator_t op, size_t rows, pthreadpool_t pool) {
  return Guard([&] {
    const weft_weights& weights =
        static_cast<const FullyConnected&>(Expect(op, kName).op()).first_weights();
    op->Reshape({FloatRows(rows, weights.input_channels, op->stored.input_stride),
                 FloatTensor({weights.output_channels})},
                pool, op->stored.output_stride);
  });
}

weft_status weft_setup_fully_connected(weft_operator_t op, const void* input, void* output) {
  return Guard([&] {
    const Vector<float>& bias = Expect(op, kName).stored.bias;
    op->Setup({input, Optional(bias.empty() ? nullptr : bias.data())}, output);
  });
}
