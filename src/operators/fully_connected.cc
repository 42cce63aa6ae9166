#include <algorithm>

#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/projection.h"

using namespace weft;

namespace {

constexpr char kName[] = "fully_connected";

struct Layer {
  Projection projection;
  bool input_is_prepared = false;  // By the step that computes it.
};

// A layer's share of a step. Layer i reads input 2i, adds input 2i + 1 and writes output i.
struct Product {
  const Projection& projection;
  const Tensor& input;
  const Tensor& bias;
  const Tensor& output;
  Rows<std::byte> prepared;  // The input, as the kernel reads it.
  bool prepares;             // Otherwise an earlier product or step does.

  size_t rows() const { return input.shape.rows(); }
  size_t PlannedRows() const { return std::min(rows(), Projection::kMaxBlockRows); }
  size_t PreparedBytes() const {
    return RoundUp(CheckedProduct(rows(), prepared.stride), kCacheLine);
  }
};

// Prepares the inputs' rows in one phase, then multiplies in another.
class FullyConnected : public Op {
 public:
  explicit FullyConnected(Vector<Layer> layers) : Op(kName), layers_(std::move(layers)) {}

  const Projection& first() const { return layers_[0].projection; }

  OpPtr GroupWith(const FullyConnected& other) const {
    if (layers_.size() + other.layers_.size() > kMaxOutputs) return nullptr;
    Vector<Layer> all = layers_;
    all.insert(all.end(), other.layers_.begin(), other.layers_.end());
    return MakeShared<FullyConnected>(std::move(all));
  }

  Plan Reshape(const Step& step) const override {
    for (size_t i = 0; i < layers_.size(); ++i) {
      const weft_weights& weights = layers_[i].projection.weights();
      const Tensor& input = step.In(2 * i);
      input.RequireFloats(input.shape.WithChannels(weights.input_channels), "the input");
      step.In(2 * i + 1).RequireFloatsIfPresent({weights.output_channels}, "the bias");
      step.ShapeOutput(input.shape.WithChannels(weights.output_channels), i);
    }
    size_t values = 0;
    size_t bytes = 0;
    size_t panels = 0;
    ForEachProduct(step, [&](const Product& product) {
      panels += product.projection.weights().panels;
      if (!product.prepares) return;
      values += product.input.shape.elements();
      bytes += product.PreparedBytes();
    });
    const size_t blocks = RowBlocks(step);
    return {.tasks = {values == 0 ? 0 : step.TasksFor(MostRows(step), values),
                      step.TasksFor(blocks * panels, blocks * CyclesPerBlock(step))},
            .scratch_bytes = bytes,
            .worker_scratch_bytes = Projection::WorkerScratchBytes()};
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
        const size_t cycles = product.projection.Cycles(product.PlannedRows());
        const Range rows = Projection::RowsOfBlock(product.rows(), block, blocks);
        product.projection.Multiply({.prepared = product.prepared[rows.begin],
                                     .rows = rows.size(),
                                     .bias = product.bias.As<float>(),
                                     .output = product.output.Floats().From(rows.begin)},
                                    share.Within(std::exchange(earlier, earlier + cycles), cycles),
                                    product.PlannedRows(), task.scratch);
      });
    }
  }

  std::span<const std::byte> FirstWeights(const Step& step, const Task& share) const override {
    std::span<const std::byte> first;
    if (RowBlocks(step) != 1) return first;
    const Range mine = share.Share(CyclesPerBlock(step));
    size_t earlier = 0;
    ForEachProduct(step, [&](const Product& product) {
      const size_t cycles = product.projection.Cycles(product.PlannedRows());
      const Range part = mine.Within(std::exchange(earlier, earlier + cycles), cycles);
      if (first.empty()) first = product.projection.Panels(part, product.PlannedRows());
    });
    return first;
  }

  Work WorkOf(const Step& step) const override {
    Work work;
    ForEachProduct(step, [&](const Product& each) { work += each.projection.WorkOf(each.rows()); });
    return work;
  }

  void AppendKernels(std::string& text) const override {
    for (const Layer& layer : layers_) layer.projection.AppendKernel(text);
  }

 private:
  static size_t MostRows(const Step& step) {
    size_t rows = 0;
    for (const Tensor* output : step.outputs) rows = std::max(rows, output->shape.rows());
    return rows;
  }

  static size_t RowBlocks(const Step& step) {
    return DivideRoundUp(MostRows(step), Projection::kMaxBlockRows);
  }

  size_t CyclesPerBlock(const Step& step) const {
    size_t cycles = 0;
    ForEachProduct(step, [&](const Product& product) {
      cycles += product.projection.Cycles(product.PlannedRows());
    });
    return cycles;
  }

  // Reshaping comes before there is any.
  static std::byte* ScratchAt(const Step& step, size_t offset) {
    return step.scratch == nullptr ? nullptr : step.scratch + offset;
  }

  void ForEachProduct(const Step& step, const auto& body) const {
    std::array<size_t, kMaxOutputs> offsets;
    size_t end = 0;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const auto& [projection, input_is_prepared] = layers_[i];
      const Tensor& input = step.In(2 * i);
      size_t twin = 0;
      while (&step.In(2 * twin) != &input ||
             &layers_[twin].projection.activations() != &projection.activations()) {
        ++twin;
      }
      offsets[i] = twin == i ? end : offsets[twin];
      std::byte* prepared = input_is_prepared ? input.data : ScratchAt(step, offsets[i]);
      const Product product = {.projection = projection,
                               .input = input,
                               .bias = step.In(2 * i + 1),
                               .output = step.Out(i),
                               .prepared = {prepared, projection.prepared_row_bytes()},
                               .prepares = twin == i && !input_is_prepared};
      if (product.prepares) end += product.PreparedBytes();
      body(product);
    }
  }

  void Prepare(const Step& step, const Task& task) const {
    ForEachProduct(step, [&](const Product& product) {
      const Range rows = task.Share(product.prepares ? product.rows() : 0);
      for (size_t row = rows.begin; row < rows.end; ++row) {
        product.projection.Prepare(product.input.Floats()[row], product.prepared[row]);
      }
    });
  }

  const Vector<Layer> layers_;
};

}  // namespace

OpPtr weft::MakeFullyConnected(weft_weights_t weights, float output_min, float output_max,
                               uint32_t flags) {
  return MakeShared<FullyConnected>(
      Vector<Layer>{{Projection(weights, flags, output_min, output_max)}});
}

OpPtr weft::GroupFullyConnected(const Op& first, const Op& second) {
  const auto* a = dynamic_cast<const FullyConnected*>(&first);
  const auto* b = dynamic_cast<const FullyConnected*>(&second);
  return a != nullptr && b != nullptr ? a->GroupWith(*b) : nullptr;
}

const ActivationFormat* weft::PreparedFormatOf(const Op& consumer) {
  const auto* layer = dynamic_cast<const FullyConnected*>(&consumer);
  if (layer == nullptr) return nullptr;
  const Projection& projection = layer->first();
  const size_t float_row_bytes = projection.weights().input_channels * sizeof(float);
  return projection.prepared_row_bytes() < float_row_bytes ? &projection.activations() : nullptr;
}

OpPtr weft::ReadPreparedRows(const Op& consumer) {
  const Projection& projection = dynamic_cast<const FullyConnected&>(consumer).first();
  return MakeShared<FullyConnected>(Vector<Layer>{{projection, true}});
}

weft_status weft_create_fully_connected(weft_datatype datatype, size_t input_stride,
                                        size_t output_stride, weft_weights_t weights,
                                        const float* bias, float output_min, float output_max,
                                        uint32_t flags, weft_operator_t* op_out) {
  return Guard([&] {
    weft_operator_t& result = Deref(op_out, "op_out");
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
        static_cast<const FullyConnected&>(Expect(op, kName).op()).first().weights();
    op->Reshape({op->ActivationRows(rows, weights.input_channels, op->stored.input_stride),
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
