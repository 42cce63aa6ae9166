#include "src/operators/weights.h"

#include <algorithm>
#include <cstring>

#include "src/microkernels/gemm.h"
#include "src/operators/conversion.h"
#include "src/operators/executor.h"

using namespace weft;

namespace {

const WeightKernels& KernelsFor(const Format& format) {
  for (const WeightKernels& kernels : ActiveKernels().gemm.formats) {
    if (kernels.datatype == format.datatype) return kernels;
  }
  Fail(weft_status_unsupported_parameter, "no kernel multiplies by ", format.name);
}

// Copies columns of source [depth][stride] as rows [count][depth].
template <size_t kElementBytes>
void CopyTransposed(const std::byte* source, size_t stride, size_t count, size_t depth,
                    std::byte* rows) {
  for (size_t k = 0; k < depth; ++k) {
    for (size_t row = 0; row < count; ++row) {
      std::memcpy(rows + (row * depth + k) * kElementBytes,
                  source + (k * stride + row) * kElementBytes, kElementBytes);
    }
  }
}

void Pack(const Format& from, const Format& to, const std::byte* source, bool transposed,
          const weft_weights& weights, pthreadpool_t pool) {
  const size_t depth = weights.input_channels;
  const size_t row_bytes = from.Bytes(depth);
  const size_t packed_row_bytes = to.Bytes(depth);
  const size_t transposed_bytes = transposed ? row_bytes * weights.panel_columns : 0;
  const bool converts = &from != &to;
  Conversion conversion(from, to);

  const auto pack_panels = [&](Range panels, std::byte* scratch) {
    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const size_t first = panel * weights.panel_columns;
      const size_t count = std::min(weights.panel_columns, weights.output_channels - first);
      const std::byte* rows = transposed ? scratch : source + first * row_bytes;
      if (transposed) {
        const auto copy = from.block_bytes == 2 ? CopyTransposed<2> : CopyTransposed<4>;
        copy(source + first * from.block_bytes, weights.output_channels, count, depth, scratch);
      }
      if (converts) {
        std::byte* converted = scratch + transposed_bytes;
        for (size_t row = 0; row < count; ++row) {
          conversion.Convert(rows + row * row_bytes, depth, converted + row * packed_row_bytes);
        }
        rows = converted;
      }
      weights.kernels.pack(rows, count, depth, weights.Panel(panel));
    }
  };
  ParallelLoop(pool, transposed_bytes + (converts ? weights.panel_bytes : 0))
      .Run(weights.panels, weights.storage.size(), pack_panels);
  RequireFit(conversion.all_fit(), to);
}

}  // namespace

weft_weights::weft_weights(const Format& format, size_t outputs, size_t inputs)
    : kernels(KernelsFor(format)),
      output_channels(outputs),
      input_channels(inputs),
      panel_columns(ActiveKernels().gemm.panel_columns),
      panels(DivideRoundUp(outputs, panel_columns)),
      panel_bytes(CheckedProduct(format.Bytes(inputs), panel_columns)),
      storage(CheckedProduct(panels, panel_bytes)) {}

WeightsPtr weft::ShareWeights(weft_weights_t weights) {
  ++Deref(weights, "the weights handle").references;
  return {weights, weft_release_weights, Allocator<std::byte>()};  // Releases on failure too.
}

weft_status weft_pack_weights(weft_datatype source_type, weft_datatype packed_type,
                              size_t output_channels, size_t input_channels, const void* data,
                              uint32_t flags, pthreadpool_t pool, weft_weights_t* weights_out) {
  return Guard([&] {
    weft_weights_t& result = Deref(weights_out, "weights_out");
    RequireFlags(flags, WEFT_FLAG_TRANSPOSE_WEIGHTS);
    const bool transposed = flags != 0;
    const Format& from = GetFormat(source_type);
    const Format& to = GetFormat(packed_type);
    const Shape shape = {output_channels, input_channels};
    Require(shape.elements() > 0, "weights cannot have the shape ", shape);
    Require(data != nullptr, "the weights' data is null");
    Require(!transposed || !from.quantized(), source_type, " weights cannot be transposed");

    auto weights = std::make_unique<weft_weights>(to, output_channels, input_channels);
    Pack(from, to, static_cast<const std::byte*>(data), transposed, *weights, pool);
    result = weights.release();
  });
}

weft_status weft_retain_weights(weft_weights_t weights) {
  return Guard([&] { ++Deref(weights, "the weights handle").references; });
}

weft_status weft_release_weights(weft_weights_t weights) {
  if (weights != nullptr && --weights->references == 0) delete weights;
  return weft_status_success;
}
