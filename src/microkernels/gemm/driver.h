// The one GEMM driver. It walks packed weights in order, a chunk of one panel at a time. Few rows
// read a chunk as it is; many rows share an unpacked copy. Both ways give the same bits.
#pragma once

#include "src/microkernels/float_tile.h"
#include "src/microkernels/gemm.h"

namespace weft::WEFT_TIER {

// One tile's rows x one panel, over `depth` inputs.
struct TileCall {
  template <class Element>
  WEFT_INLINE Rows<const Element> Activations() const {
    return {reinterpret_cast<const Element*>(activations.data), activations.stride};
  }

  Rows<const std::byte> activations;  // The stride counts Elements.
  const std::byte* weights;
  size_t depth;
  OutputRows output;
  bool resume;
  Lookahead ahead;  // Advances once for each Element of a row.
};
using TileFunction = void (*)(const TileCall& call);

// How one format's weights meet one kind of activations.
struct Scheme {
  size_t block_values;
  size_t block_bytes;  // For a whole panel.
  size_t (*panel_bytes)(size_t depth);

  // A prepared row is row_stride(depth) Elements, each of which stands for `element_values` inputs.
  size_t element_values;
  size_t element_bytes;
  size_t (*row_stride)(size_t depth);

  // A chunk is the depth that a tile covers in one call: deep for many rows, to reload their sums
  // less often, and within the L1 cache for few.
  size_t deep_chunk;
  size_t shallow_chunk;
  size_t most_few_rows;

  // Null if the weights are packed as the full tile reads them.
  void (*unpack)(const std::byte* weights, size_t depth, std::byte* unpacked);
  size_t full_tile_rows;
  TileFunction full_tile;                     // Reads unpacked weights.
  std::span<const TileFunction> short_tiles;  // For 1 row, 2 rows and so on.
  bool short_tiles_read_packed;

  WEFT_INLINE size_t ElementsIn(size_t depth) const { return depth / element_values; }
  WEFT_INLINE size_t BytesPerElement() const { return block_bytes * element_values / block_values; }
};

// For one row. The panels are cut into streams, and the tile takes a short slice of each in turn.
inline void MultiplyInStreams(const Scheme& scheme, const GemmTask& task) {
  constexpr size_t kMinStreamBytes = size_t{16} << 10;
  constexpr size_t kSliceBytes = 1200;
  constexpr size_t kLookahead = 1024;
  const size_t blocks = scheme.block_bytes < kSliceBytes ? kSliceBytes / scheme.block_bytes : 1;
  const size_t slice = blocks * scheme.block_values;
  const size_t slice_activations = scheme.ElementsIn(slice) * scheme.element_bytes;

  const size_t panel_bytes = scheme.panel_bytes(task.depth);
  const size_t streams = Least(task.panels * panel_bytes / kMinStreamBytes + 1, task.streams);
  const size_t stream_panels = (task.panels + streams - 1) / streams;
  TileCall call = {.ahead = {.step = scheme.BytesPerElement()}};
  for (size_t first = 0; first < stream_panels; ++first) {
    for (size_t i = 0; i * slice < task.depth; ++i) {
      call.activations.data = task.activations + i * slice_activations;
      call.depth = Least(slice, task.depth - i * slice);
      call.resume = i > 0;
      for (size_t panel = first; panel < task.panels; panel += stream_panels) {
        call.weights = task.weights + panel * panel_bytes + i * blocks * scheme.block_bytes;
        call.output = task.output.From(0, panel * kPanelColumns);
        call.ahead.next = call.weights + kLookahead;
        scheme.short_tiles[0](call);
      }
    }
  }
}

inline void MultiplyRows(const Scheme& scheme, const GemmTask& task) {
  constexpr size_t kOnePassLookahead = 4096;
  const bool many_rows = task.rows > scheme.most_few_rows;
  const bool has_full_tiles = many_rows || !scheme.short_tiles_read_packed;
  const bool unpacks = has_full_tiles && scheme.unpack != nullptr;
  const size_t chunk = many_rows ? scheme.deep_chunk : scheme.shallow_chunk;
  const size_t full_tiles = has_full_tiles ? task.rows / scheme.full_tile_rows : 0;
  const size_t full_rows = full_tiles * scheme.full_tile_rows;
  const size_t tallest = scheme.short_tiles.size();
  const size_t short_tiles = (task.rows - full_rows + tallest - 1) / tallest;
  const size_t passes = full_tiles + short_tiles;
  const size_t pace = (scheme.BytesPerElement() + passes - 1) / passes;
  const size_t stride = scheme.row_stride(task.depth);
  // While several tiles pass over a chunk, they fetch the next one between them.
  const size_t distance =
      passes == 1 ? kOnePassLookahead : scheme.panel_bytes(Least(chunk, task.depth));

  const std::byte* weights = task.weights;
  for (size_t panel = 0; panel < task.panels; ++panel) {
    for (size_t k = 0; k < task.depth; k += chunk) {
      const size_t depth = Least(chunk, task.depth - k);
      const size_t tile_ahead = pace * scheme.ElementsIn(depth);
      TileCall call = {
          .activations = {task.activations + scheme.ElementsIn(k) * scheme.element_bytes, stride},
          .weights = unpacks ? task.scratch : weights,
          .depth = depth,
          .output = task.output.From(0, panel * kPanelColumns),
          .resume = k > 0,
          .ahead = {weights + distance, pace}};
      const auto run = [&](TileFunction tile, size_t rows) {
        tile(call);
        call.activations.data += rows * stride * scheme.element_bytes;
        call.output = call.output.From(rows);
        call.ahead.next += tile_ahead;
      };

      if (unpacks) scheme.unpack(weights, depth, task.scratch);
      for (size_t i = 0; i < full_tiles; ++i) run(scheme.full_tile, scheme.full_tile_rows);
      if (scheme.short_tiles_read_packed) call.weights = weights;
      for (size_t i = 0; i < short_tiles; ++i) {  // Evenly, since a low tile waits on its sums.
        const size_t rows = (task.rows - full_rows + i) / short_tiles;
        run(scheme.short_tiles[rows - 1], rows);
      }
      weights += scheme.panel_bytes(depth);
    }
  }
}

[[gnu::noinline]] inline void Multiply(const Scheme& scheme, const GemmTask& task) {
  if (task.streams > 1 && task.rows == 1 && scheme.short_tiles_read_packed) {
    return MultiplyInStreams(scheme, task);
  }
  MultiplyRows(scheme, task);
}

}  // namespace weft::WEFT_TIER
