// One weight matrix and its GEMM kernel, as fully connected layers and experts use it.
#pragma once

#include <cmath>

#include "src/microkernels/gemm.h"
#include "src/operators/weights.h"

namespace weft {

class Projection {
 public:
  // A multiple of every tier's row_multiple, whose prepared inputs mostly stay in the L2 cache.
  static constexpr size_t kMaxBlockRows = 144;

  // Prepared rows, and where their products go.
  struct Block {
    const std::byte* prepared;
    size_t rows;
    const float* bias;  // May be null.
    OutputRows output;
  };

  Projection(weft_weights_t weights, uint32_t flags, float min = -INFINITY, float max = INFINITY);

  const weft_weights& weights() const { return *weights_; }
  const ActivationFormat& activations() const { return *kernel_->activations; }
  size_t prepared_row_bytes() const { return prepared_row_bytes_; }

  void Prepare(const float* row, std::byte* prepared) const {
    activations().prepare_row(row, weights_->input_channels, prepared);
  }

  static size_t WorkerScratchBytes();
  // An estimate for all panels.
  size_t Cycles(size_t rows) const { return weights_->panels * CyclesPerPanel(rows); }
  // Multiplies by the panels that start within `cycles`, a part of [0, Cycles(planned_rows)).
  void Multiply(const Block& block, Range cycles, size_t planned_rows, std::byte* scratch) const;
  // The panels that this reads.
  std::span<const std::byte> Panels(Range cycles, size_t planned_rows) const;

  // The rows of block `index`, if `rows` are cut into `count` blocks.
  static Range RowsOfBlock(size_t rows, size_t index, size_t count);

  Work WorkOf(size_t rows) const;
  void AppendKernel(std::string& text) const;

 private:
  size_t CyclesPerPanel(size_t rows) const {
    return DivideRoundUp(weights_->panel_bytes * (rows + 3), 32);
  }
  Range PanelsWithin(Range cycles, size_t planned_rows) const {
    const size_t each = CyclesPerPanel(planned_rows);
    return {DivideRoundUp(cycles.begin, each), DivideRoundUp(cycles.end, each)};
  }
  size_t MultiplyPanels(const Block& block, size_t panel, size_t panels, std::byte* scratch) const;

  WeightsPtr weights_;
  const GemmKernel* kernel_;
  size_t prepared_row_bytes_;
  float min_;
  float max_;
};

}  // namespace weft
