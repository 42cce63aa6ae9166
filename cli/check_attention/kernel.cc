#include "cli/check_attention/kernel.h"

#include <algorithm>
#include <cmath>

#include "src/base/error.h"
#include "weft.hpp"

namespace weft::xqa {
namespace {

using Floats = std::vector<float>;

void Record(void* context, const weft_attention_trace* trace) {
  constexpr Stage kByTracedStage[] = {kQk, kTileRowMax, kX, kTileRowSum, kAcc1PerStep};
  Grid& grid = (*static_cast<Dump*>(context))[kByTracedStage[trace->stage]];
  for (size_t row = 0; row < trace->rows; ++row) {
    std::copy_n(trace->data + row * trace->stride, trace->columns, &grid(trace->tile, row));
  }
}

Floats Narrow(const Grid& grid) { return {grid.values.begin(), grid.values.end()}; }

class Decoder {
 public:
  Decoder(const Dump& inputs, const weft_attention_params& params)
      : keys_(Narrow(inputs[kK])), values_(Narrow(inputs[kV])) {
    size_t page_bytes = 0;
    ThrowIfFailed(weft_get_attention_page_size(&params, &page_bytes));
    cache_.resize(kTiles * page_bytes);
    for (size_t tile = 0; tile < kTiles; ++tile) pages_[tile] = &cache_[tile * page_bytes];
  }

  // Caches the keys and values of `sequence`, and returns the outputs of its queries.
  Floats Attend(const weft_attention_params& params, weft_sequence sequence,
                const Floats& queries) {
    const auto op = CreateOwned<Operator>(weft_create_attention, weft_datatype_fp32, &params, 0U);
    const size_t first = sequence.position * kHeadSize;
    Floats output(queries.size());
    ThrowIfFailed(weft_reshape_attention(op.get(), sequence.length, 1, 1, kTiles, nullptr));
    ThrowIfFailed(weft_setup_attention(op.get(), queries.data(), &keys_[first], &values_[first],
                                       nullptr, &sequence, pages_.data(), output.data()));
    ThrowIfFailed(weft_run_operator(op.get(), nullptr));
    return output;
  }

 private:
  const Floats keys_;
  const Floats values_;
  std::vector<std::byte> cache_;
  std::array<void*, kTiles> pages_{};
};

// Weft subtracts the maximum of the scaled scores from them; the generator, that of the unscaled.
void UnscaleMaxima(double scale, Dump& dump) {
  const auto shift = [&](Stage stage, size_t tile, size_t row, double maximum) {
    const double factor = std::exp(maximum - maximum / scale);
    for (size_t i = 0; i < dump[stage].columns; ++i) dump[stage](tile, row, i) *= factor;
  };
  for (size_t row = 0; row < kRows; ++row) {
    double running_maximum = -INFINITY;
    for (size_t tile = 0; tile < kTiles; ++tile) {
      double& maximum = dump[kTileRowMax](tile, row);
      running_maximum = std::max(running_maximum, maximum);
      shift(kX, tile, row, maximum);
      shift(kTileRowSum, tile, row, maximum);
      shift(kAcc1PerStep, tile, row, running_maximum);
      maximum /= scale;
    }
  }
}

}  // namespace

Dump RunKernel(const Dump& inputs, double kv_scale) {
  Dump dump;
  for (const Stage stage : kInputs) dump[stage] = inputs[stage];
  weft_attention_params params = {.heads = 1,
                                  .kv_heads = 1,
                                  .head_size = kHeadSize,
                                  .scale = static_cast<float>(kv_scale / std::sqrt(kHeadSize)),
                                  .cache_type = weft_datatype_fp16};
  // A prefill fills the cache, and the step that decodes the last position sees all of it.
  constexpr uint32_t kLast = kKeys - 1;
  Decoder decoder(inputs, params);
  decoder.Attend(params, {.position = 0, .length = kLast}, Floats(kLast * kHeadSize));
  params.heads = kRows;
  params.trace = Record;
  params.trace_context = &dump;
  const Floats output =
      decoder.Attend(params, {.position = kLast, .length = 1}, Narrow(inputs[kQ]));

  std::ranges::transform(output, dump[kOut].values.begin(), [&](float x) { return x * kv_scale; });
  UnscaleMaxima(params.scale, dump);
  return dump;
}

}  // namespace weft::xqa
