// Packed weights: immutable, and shared by reference count.
#pragma once

#include <atomic>

#include "src/microkernels/gemm.h"
#include "src/operators/op.h"

struct weft_weights : weft::Allocated {  // NOLINT(readability-identifier-naming): the C name
  weft_weights(const weft::Format& format, size_t outputs, size_t inputs);

  weft::Shape shape() const { return {output_channels, input_channels}; }
  std::byte* Panel(size_t index) const { return storage.data() + index * panel_bytes; }

  const weft::WeightKernels& kernels;
  const size_t output_channels;
  const size_t input_channels;
  const size_t panel_columns;
  const size_t panels;
  const size_t panel_bytes;
  const weft::Buffer storage;
  std::atomic<size_t> references = 1;
};

namespace weft {

// Holds one reference.
using WeightsPtr = std::shared_ptr<const weft_weights>;
WeightsPtr ShareWeights(weft_weights_t weights);

}  // namespace weft
