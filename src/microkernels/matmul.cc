// Copies one panel of b at a time, for all rows to share. Every path adds along the depth in order.
#include "src/microkernels/matmul.h"

#include "src/microkernels/float_tile.h"
#include "src/microkernels/layout.h"

namespace weft::WEFT_TIER {
namespace {

constexpr size_t kDeepChunk = 256;
// Rows of b that a single tile reads in place, side by side.
constexpr size_t kShallowChunk = 8;

struct Scratch {
  float panel[kDeepChunk][kPanelColumns];
  float last_columns[kMaxMatmulRows][kPanelColumns];  // Of an output that ends inside a panel.
};

template <size_t kRows>
[[gnu::noinline]] void Tile(InputRows a, InputRows b, size_t depth, size_t panels,
                            OutputRows output, bool resume) {
  for (size_t column = 0; column < panels * kPanelColumns; column += kPanelColumns) {
    FloatTile<kRows, kPanelColumns / kLanes, float>(
        a, b.From(0, column), depth, output.From(0, column), resume, [](const float* /*row*/) {});
  }
}

void MultiplyChunk(const MatmulTask& task, size_t k, size_t depth, InputRows b, size_t panels,
                   OutputRows output) {
  ForEachTile<kTuning.float_tile_rows>(task.rows, [&](size_t row, auto height) {
    Tile<height>(task.a.From(row, k), b, depth, panels, output.From(row), k > 0);
  });
}

void CopyPanel(const MatmulTask& task, size_t k, size_t depth, size_t column, Scratch& scratch) {
  const size_t columns = Least(kPanelColumns, task.columns - column);
  if (columns < kPanelColumns) std::memset(scratch.panel, 0, depth * sizeof(scratch.panel[0]));
  if (task.b_transposed) {
    return kLayoutKernels.transpose[sizeof(float) / 2](
        columns, depth,
        {reinterpret_cast<const std::byte*>(task.b[column] + k), task.b.stride * sizeof(float)},
        {reinterpret_cast<std::byte*>(scratch.panel), sizeof(scratch.panel[0])});
  }
  for (size_t i = 0; i < depth; ++i) {
    const float* row = task.b[k + i] + column;
    if (columns < kPanelColumns) {
      std::memcpy(scratch.panel[i], row, columns * sizeof(float));
      continue;
    }
    WEFT_UNROLL
    for (size_t j = 0; j < kPanelColumns; j += kLanes) Store(Load(row + j), &scratch.panel[i][j]);
  }
}

// Calls body(k, depth) for each chunk of the depth, and once if that is 0.
WEFT_INLINE void ForEachChunk(size_t depth, size_t chunk, const auto& body) {
  for (size_t k = 0; k == 0 || k < depth; k += chunk) body(k, Least(chunk, depth - k));
}

void Multiply(const MatmulTask& task) {
  Scratch& scratch = *reinterpret_cast<Scratch*>(task.scratch);
  const size_t whole = task.columns / kPanelColumns * kPanelColumns;
  const size_t in_place = !task.b_transposed && task.rows <= kTuning.float_tile_rows ? whole : 0;
  if (in_place > 0) {
    ForEachChunk(task.depth, kShallowChunk, [&](size_t k, size_t depth) {
      MultiplyChunk(task, k, depth, task.b.From(k), in_place / kPanelColumns, task.output);
    });
  }

  const OutputRows last_columns = {scratch.last_columns[0], kPanelColumns};
  ForEachChunk(task.depth, kDeepChunk, [&](size_t k, size_t depth) {
    for (size_t column = in_place; column < task.columns; column += kPanelColumns) {
      CopyPanel(task, k, depth, column, scratch);
      MultiplyChunk(task, k, depth, {scratch.panel[0], kPanelColumns}, 1,
                    column < whole ? task.output.From(0, column) : last_columns);
    }
  });
  for (size_t row = 0; whole < task.columns && row < task.rows; ++row) {
    std::memcpy(task.output[row] + whole, last_columns[row],
                (task.columns - whole) * sizeof(float));
  }
}

}  // namespace

constexpr MatmulKernels kMatmulKernels = {kPanelColumns, sizeof(Scratch), Multiply};

}  // namespace weft::WEFT_TIER
