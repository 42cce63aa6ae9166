// Packed weights are a sequence of panels, each of `panel_columns` output channels over the whole
// depth. Each row of activations is prepared once.
#pragma once

#include <cstddef>
#include <span>

#include "src/microkernels/kernels.h"
#include "weft.h"

namespace weft {

struct ActivationFormat {
  const char* name;
  size_t (*row_bytes)(size_t depth);
  void (*prepare_row)(const float* row, size_t depth, std::byte* prepared);
};

struct GemmTask {
  const std::byte* weights;
  size_t panels;
  size_t depth;
  const std::byte* activations;  // Prepared rows, one after the other.
  size_t rows;
  OutputRows output;  // Receives whole panels.
  std::byte* scratch;
  size_t streams;  // How many places a single row reads at once.
};

struct GemmKernel {
  const ActivationFormat* activations;
  void (*multiply)(const GemmTask& task);
};

struct WeightKernels {
  weft_datatype datatype;
  // Packs up to a panel of dense rows in the file's layout; missing ones become zeros. The panel
  // has the size of `panel_columns` such rows.
  void (*pack)(const std::byte* rows, size_t count, size_t depth, std::byte* panel);
  void (*decode_column)(const std::byte* panel, size_t column, size_t depth, float* values,
                        std::byte* scratch);
  GemmKernel fast;
  GemmKernel precise;  // With f32 activations.
};

struct GemmKernels {
  size_t panel_columns;
  size_t row_multiple;    // Tasks run fastest with a multiple of this many rows.
  size_t scratch_bytes;   // Aligned to a cache line.
  size_t memory_streams;  // The best count on CPUs whose widest tier this is.
  std::span<const WeightKernels> formats;
};

}  // namespace weft
