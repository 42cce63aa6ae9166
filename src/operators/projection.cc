#include "src/operators/projection.h"

#include <algorithm>
#include <cstring>

#include "src/microkernels/elementwise.h"

namespace weft {

Projection::Projection(weft_weights_t weights, uint32_t flags, float min, float max)
    : weights_(ShareWeights(weights)),
      kernel_(flags != 0 ? &weights_->kernels.precise : &weights_->kernels.fast),
      prepared_row_bytes_(activations().row_bytes(weights_->input_channels)),
      min_(min),
      max_(max) {
  RequireFlags(flags, WEFT_FLAG_PRECISE);
  Require(min <= max, "the clamp from ", min, " to ", max, " is empty");
}

size_t Projection::WorkerScratchBytes() {
  const GemmKernels& gemm = ActiveKernels().gemm;
  return gemm.scratch_bytes + kMaxBlockRows * gemm.panel_columns * sizeof(float);
}

Range Projection::RowsOfBlock(size_t rows, size_t index, size_t count) {
  if (count == 1) return {0, rows};
  const size_t each = RoundUp(DivideRoundUp(rows, count), ActiveKernels().gemm.row_multiple);
  return {std::min(index * each, rows), std::min((index + 1) * each, rows)};
}

void Projection::Multiply(const Block& block, Range cycles, size_t planned_rows,
                          std::byte* scratch) const {
  // Few enough that the output is still in the cache for its bias and clamp.
  constexpr size_t kMaxPanelRowsAtOnce = 16 * kMaxBlockRows;
  if (block.rows == 0 || cycles.size() == 0) return;
  for (auto [panel, end] = PanelsWithin(cycles, planned_rows); panel < end;) {
    panel += MultiplyPanels(block, panel, std::min(end - panel, kMaxPanelRowsAtOnce / block.rows),
                            scratch);
  }
}

std::span<const std::byte> Projection::Panels(Range cycles, size_t planned_rows) const {
  const Range panels = PanelsWithin(cycles, planned_rows);
  return {weights_->Panel(panels.begin), weights_->Panel(panels.end)};
}

// Does at least one of `panels` panels from `panel` on, and returns how many.
size_t Projection::MultiplyPanels(const Block& block, size_t panel, size_t panels,
                                  std::byte* scratch) const {
  const Kernels& kernels = ActiveKernels();
  const weft_weights& weights = *weights_;
  const size_t column = panel * weights.panel_columns;
  const size_t whole_panels =
      std::min(panels, (weights.output_channels - column) / weights.panel_columns);
  const OutputRows output = block.output.From(0, column);
  GemmTask task = {.weights = weights.Panel(panel),
                   .panels = std::max<size_t>(whole_panels, 1),
                   .depth = weights.input_channels,
                   .activations = block.prepared,
                   .rows = block.rows,
                   .output = output,
                   .scratch = scratch,
                   .streams = MemoryStreams()};
  size_t columns = whole_panels * weights.panel_columns;
  if (whole_panels > 0) {
    kernel_->multiply(task);
  } else {  // The last panel is wider than what is left of the output.
    task.output = {reinterpret_cast<float*>(scratch + kernels.gemm.scratch_bytes),
                   weights.panel_columns};
    kernel_->multiply(task);
    columns = weights.output_channels - column;
    for (size_t row = 0; row < block.rows; ++row) {
      std::memcpy(output[row], task.output[row], columns * sizeof(float));
    }
  }

  if (block.bias != nullptr) {
    kernels.elementwise.binary[weft_binary_add](block.rows, columns, output,
                                                {block.bias + column, 0}, output);
  }
  if (min_ > -INFINITY || max_ < INFINITY) {
    const float bounds[] = {min_, max_};
    kernels.elementwise.clamp(block.rows, columns, output, {bounds, 0}, output);
  }
  return task.panels;
}

Work Projection::WorkOf(size_t rows) const {
  const size_t inputs = weights_->input_channels;
  const size_t outputs = weights_->output_channels;
  return {.operations = 2 * rows * inputs * outputs,
          .bytes =
              rows == 0 ? 0 : weights_->storage.size() + rows * (inputs + outputs) * sizeof(float)};
}

void Projection::AppendKernel(std::string& text) const {
  const std::string name = Concat(" ", weights_->kernels.datatype, "*", activations().name);
  if (text.find(name) == std::string::npos) text += name;
}

}  // namespace weft
