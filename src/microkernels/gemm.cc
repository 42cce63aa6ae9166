// The one GEMM driver. It walks packed weights in order, a chunk of one panel at a time. Few rows
// read a chunk as it is; many rows share an unpacked copy. Both ways give the same bits.
#include "src/microkernels/gemm.h"

#include <algorithm>
#include <numeric>

#include "src/microkernels/gemm/formats.h"
#include "src/microkernels/gemm/integer_tile.h"
#include "src/microkernels/gemm/nuq_format.h"
#include "src/microkernels/gemm/pack.h"

namespace weft::WEFT_TIER {
namespace {

constexpr size_t kScratchBytes = 4096 * kPanelColumns;

// An arithmetic says how a format's weights meet activations. A chunk is the depth that a tile
// covers in one call: deep for many rows, to reload their sums less often, and within the L1 cache
// for few. Tiles advance a Lookahead once per element of the activations.
template <class Format>
struct IntegerArithmetic {
  using Activations = QuantizedActivations<GroupFor<Format>, Format::kGroups>;
  using Packed = PackedBlock<Format>;
  using Unpacked = UnpackedBlock<typename Format::Kind>;
  static constexpr size_t kDeepChunk = 2048;
  static constexpr size_t kShallowChunk = 2048;
  static constexpr size_t kTileRows = kIntegerTileRows;
  static constexpr size_t kPackedTileRows = 4;
  static constexpr size_t kMostRowsOnPacked = Format::kMostRowsOnPacked;
  static_assert(sizeof(Unpacked) * GroupsIn(kDeepChunk) / Format::kGroups <= kScratchBytes);

  static void Unpack(const std::byte* weights, size_t depth, Unpacked* blocks) {
    ForEachBlock(reinterpret_cast<const Packed*>(weights), depth,
                 [&](size_t /*first*/, const auto& block)
                     WEFT_INLINE_LAMBDA { (blocks++)->Unpack(block); });
  }
};

template <class Format>
struct FloatArithmetic {
  using Activations = FloatActivations;
  using Unpacked = float;
  static constexpr size_t kDeepChunk = 1024;
  static constexpr size_t kShallowChunk = 256;
  static constexpr size_t kTileRows = kFloatTileRows;
  static constexpr size_t kPackedTileRows = Least(kTileRows, 6);
  static constexpr size_t kMostRowsOnPacked = 16;
  static_assert(sizeof(Unpacked) * kDeepChunk * kPanelColumns <= kScratchBytes);

  static void Unpack(const std::byte* weights, size_t depth, float* values) {
    DecodePanel<Format>(weights, depth, values);
  }
};

template <size_t kRows, size_t kPrefetchLines, class Block>
WEFT_INLINE void InlineTile(Rows<const GroupFor<Block>> rows, const Block* weights, size_t depth,
                            OutputRows output, bool resume, Lookahead ahead) {
  IntegerTile<kRows, typename Block::Kind> tile(output, resume);
  ForEachBlock(weights, depth, [&](size_t first, const auto& block) WEFT_INLINE_LAMBDA {
    tile.Add(block, rows.From(0, first),
             [&]() WEFT_INLINE_LAMBDA { ahead.Advance<kPrefetchLines>(); });
  });
  tile.StoreTo(output);
}

template <size_t kRows, size_t kPrefetchLines, class T>
WEFT_INLINE void InlineTile(InputRows rows, const T* weights, size_t depth, OutputRows output,
                            bool resume, Lookahead ahead) {
  FloatTile<kRows, kPanelVectors, T>(rows, {weights, kPanelColumns}, depth, output, resume,
                                     [&](const T* /*row*/)
                                         WEFT_INLINE_LAMBDA { ahead.Advance<kPrefetchLines>(); });
}

// Out of line, so that each tile has the registers to itself.
template <size_t kRows, size_t kPrefetchLines>
[[gnu::noinline]] void Tile(auto... arguments) {
  InlineTile<kRows, kPrefetchLines>(arguments...);
}

// The packed bytes, and cache lines, that meet one element of the activations.
template <class Format, class Activations>
struct Pace {
  static constexpr size_t kBytes = Format::kPackedBytes * Activations::kValues / Format::kValues;
  static constexpr size_t kLines = (kBytes + kLine - 1) / kLine;
};

// One row is bound by memory, which is a third faster for a core that reads several places at once.
// So the panels are cut into streams, and the tile takes a short slice of each in turn.
template <class Format, class Activations, class Packed>
[[gnu::noinline]] void MultiplyOneRow(const GemmTask& task) {
  using Element = typename Activations::Element;
  using Step = Pace<Format, Activations>;
  constexpr size_t kMaxStreams = 3;
  constexpr size_t kMinStreamBytes = size_t{16} << 10;
  constexpr size_t kSliceBytes = 1200;
  constexpr size_t kSlice =
      std::max<size_t>(kSliceBytes / Format::kPackedBytes, 1) * Format::kValues;

  const size_t panel_bytes = Format::PanelBytes(task.depth);
  const size_t streams = Least(task.panels * panel_bytes / kMinStreamBytes + 1, kMaxStreams);
  const size_t stream_panels = (task.panels + streams - 1) / streams;
  constexpr size_t kLookahead = 1024;
  const Rows<const Element> row = {reinterpret_cast<const Element*>(task.activations), 0};
  for (size_t first = 0; first < stream_panels; ++first) {
    for (size_t k = 0; k < task.depth; k += kSlice) {
      for (size_t panel = first; panel < task.panels; panel += stream_panels) {
        const std::byte* weights = task.weights + panel * panel_bytes + Format::PanelBytes(k);
        InlineTile<1, Step::kLines>(
            row.From(0, k / Activations::kValues), reinterpret_cast<const Packed*>(weights),
            Least(kSlice, task.depth - k), task.output.From(0, panel * kPanelColumns), k > 0,
            {weights + kLookahead, Step::kBytes});
      }
    }
  }
}

// `Packed` is the type through which a tile reads the packed weights, or void if none can.
template <class Format, class Arithmetic, class Packed>
void Multiply(const GemmTask& task) {
  using Activations = typename Arithmetic::Activations;
  using Element = typename Activations::Element;
  using Step = Pace<Format, Activations>;
  constexpr size_t kOnePassLookahead = Format::kPackedBytes + 2048;
  constexpr bool kReadsPacked = !std::is_void_v<Packed>;
  if constexpr (kReadsPacked) {
    if (task.rows == 1) return MultiplyOneRow<Format, Activations, Packed>(task);
  }

  const bool many_rows = task.rows > Arithmetic::kMostRowsOnPacked;
  const size_t chunk = many_rows ? Arithmetic::kDeepChunk : Arithmetic::kShallowChunk;
  size_t unpacked_rows = task.rows;
  if (kReadsPacked) unpacked_rows = many_rows ? task.rows - task.rows % Arithmetic::kTileRows : 0;
  const size_t tile_rows = unpacked_rows > 0 ? Arithmetic::kTileRows : Arithmetic::kPackedTileRows;
  const size_t passes = (task.rows + tile_rows - 1) / tile_rows;
  const size_t pace = (Step::kBytes + passes - 1) / passes;

  const Rows<const Element> activations = {reinterpret_cast<const Element*>(task.activations),
                                           Activations::RowStride(task.depth)};
  auto* unpacked = reinterpret_cast<typename Arithmetic::Unpacked*>(task.scratch);
  const std::byte* weights = task.weights;
  for (size_t panel = 0; panel < task.panels; ++panel) {
    for (size_t k = 0; k < task.depth; k += chunk) {
      const size_t depth = Least(chunk, task.depth - k);
      // While several tiles pass over this chunk, they fetch the next one between them.
      Lookahead ahead = {weights + (passes == 1 ? kOnePassLookahead : Format::PanelBytes(depth)),
                         pace};
      const auto run_tile = [&](size_t row, auto height, auto lines, const auto* source) {
        Tile<height, lines>(activations.From(row, k / Activations::kValues), source, depth,
                            task.output.From(row, panel * kPanelColumns), k > 0, ahead);
        ahead.next += pace * (depth / Activations::kValues);
      };

      if (unpacked_rows > 0) {
        Arithmetic::Unpack(weights, depth, unpacked);
        ForEachTile<Arithmetic::kTileRows, kReadsPacked ? 0 : Arithmetic::kPackedTileRows>(
            unpacked_rows,
            [&](size_t row, auto height) { run_tile(row, height, Constant<1>{}, unpacked); });
      }
      if constexpr (kReadsPacked) {
        const auto* packed = reinterpret_cast<const Packed*>(weights);
        ForEachTile<Arithmetic::kPackedTileRows>(
            task.rows,
            [&](size_t row, auto height) {
              run_tile(row, height, Constant<Step::kLines>{}, packed);
            },
            unpacked_rows);
      }
      weights += Format::PanelBytes(depth);
    }
  }
}

template <class Format>
void DecodeColumn(const std::byte* panel, size_t column, size_t depth, float* values,
                  std::byte* scratch) {
  constexpr size_t kChunk = FloatArithmetic<Format>::kShallowChunk;
  auto* decoded = reinterpret_cast<float*>(scratch);
  for (size_t k = 0; k < depth; k += kChunk) {
    const size_t count = Least(kChunk, depth - k);
    DecodePanel<Format>(panel + Format::PanelBytes(k), count, decoded);
    for (size_t i = 0; i < count; ++i) values[k + i] = decoded[i * kPanelColumns + column];
  }
}

template <class Format, class Arithmetic, class Packed>
constexpr GemmKernel kGemm = {&kActivationFormat<typename Arithmetic::Activations>,
                              Multiply<Format, Arithmetic, Packed>};

template <class Format>
constexpr WeightKernels KernelsFor(weft_datatype datatype) {
  WeightKernels kernels = {datatype, PackPanel<Format>, DecodeColumn<Format>};
  if constexpr (IsFloat<Format>) {
    kernels.fast = kGemm<Format, FloatArithmetic<Format>, typename Format::Element>;
    kernels.precise = kernels.fast;
  } else {
    kernels.fast = kGemm<Format, IntegerArithmetic<Format>, PackedBlock<Format>>;
    kernels.precise = kGemm<Format, FloatArithmetic<Format>, void>;
  }
  return kernels;
}

constexpr WeightKernels kFormats[] = {
    KernelsFor<FloatFormat<float>>(weft_datatype_fp32),
    KernelsFor<FloatFormat<Float16>>(weft_datatype_fp16),
    KernelsFor<FloatFormat<BFloat16>>(weft_datatype_bf16),
    KernelsFor<NibbleFormat<4, false>>(weft_datatype_q4_0),
    KernelsFor<NibbleFormat<4, true>>(weft_datatype_q4_1),
    KernelsFor<NibbleFormat<5, false>>(weft_datatype_q5_0),
    KernelsFor<NibbleFormat<5, true>>(weft_datatype_q5_1),
    KernelsFor<Q8Format>(weft_datatype_q8_0),
    KernelsFor<Q2KFormat>(weft_datatype_q2_k),
    KernelsFor<Q3KFormat>(weft_datatype_q3_k),
    KernelsFor<KNibbleFormat<4>>(weft_datatype_q4_k),
    KernelsFor<KNibbleFormat<5>>(weft_datatype_q5_k),
    KernelsFor<Q6KFormat>(weft_datatype_q6_k),
    KernelsFor<Iq4NlFormat>(weft_datatype_iq4_nl),
    KernelsFor<Iq4XsFormat>(weft_datatype_iq4_xs),
    KernelsFor<Mxfp4Format>(weft_datatype_mxfp4),
    KernelsFor<NuqFormat>(weft_datatype_nuq),
};

}  // namespace

constexpr GemmKernels kGemmKernels = {kPanelColumns, std::lcm(kIntegerTileRows, kFloatTileRows),
                                      kScratchBytes, kFormats};

}  // namespace weft::WEFT_TIER
