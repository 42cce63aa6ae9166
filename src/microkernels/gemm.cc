// Every format's kernels: its tiles and its unpack step, handed to the one driver.
#include "src/microkernels/gemm.h"

#include <array>
#include <numeric>
#include <utility>

#include "src/microkernels/gemm/driver.h"
#include "src/microkernels/gemm/formats.h"
#include "src/microkernels/gemm/integer_tile.h"
#include "src/microkernels/gemm/nuq_format.h"
#include "src/microkernels/gemm/pack.h"
#include "src/microkernels/gemm/parent.h"

namespace weft::WEFT_TIER {
namespace {

constexpr size_t kScratchBytes = 4096 * kPanelColumns;

// An arithmetic has a Tile that reads weights as an array of some type: its own Unpacked, or one
// that describes packed weights.
struct FloatArithmetic {
  using Activations = FloatActivations;
  using Unpacked = float;
  static constexpr size_t kDeepChunk = 1024;
  static constexpr size_t kShallowChunk = 256;
  static constexpr size_t kFullTileRows = kTuning.float_tile_rows;
  static constexpr size_t kShortTileRows = Least(kFullTileRows, 6);
  static_assert(sizeof(Unpacked) * kDeepChunk * kPanelColumns <= kScratchBytes);

  template <size_t kRows, size_t kPrefetchLines, class T>
  static void Tile(const TileCall& call) {
    Lookahead ahead = call.ahead;
    FloatTile<kRows, kPanelVectors, T>(
        call.Activations<float>(), {reinterpret_cast<const T*>(call.weights), kPanelColumns},
        call.depth, call.output, call.resume,
        [&](const T* /*row*/) WEFT_INLINE_LAMBDA { ahead.Advance<kPrefetchLines>(); });
  }

  template <class Format>
  static void Unpack(const std::byte* weights, size_t depth, std::byte* unpacked) {
    DecodePanel<Format>(weights, depth, reinterpret_cast<float*>(unpacked));
  }
};

template <class Kind>
struct IntegerArithmetic {
  using Activations = QuantizedActivations<GroupFor<Kind>, Kind::kGroupsPerScale>;
  using Unpacked = UnpackedBlock<Kind>;
  static constexpr size_t kDeepChunk = kTuning.integer_chunk;
  static constexpr size_t kShallowChunk = kDeepChunk;
  static constexpr size_t kFullTileRows = kTuning.integer_tile_rows;
  static constexpr size_t kShortTileRows = kTuning.short_integer_tile_rows;
  static_assert(sizeof(Unpacked) * GroupsIn(kDeepChunk) / Kind::kGroups <= kScratchBytes);

  template <size_t kRows, size_t kPrefetchLines, class Block>
  static void Tile(const TileCall& call) {
    Lookahead ahead = call.ahead;
    const auto rows = call.Activations<GroupFor<Kind>>();
    const auto on_group = [&]() WEFT_INLINE_LAMBDA { ahead.Advance<kPrefetchLines>(); };
    IntegerTile<kRows, Kind> tile(call.output, call.resume);
    ForEachBlock(reinterpret_cast<const Block*>(call.weights), call.depth,
                 [&](size_t first, const auto& block)
                     WEFT_INLINE_LAMBDA { tile.Add(block, rows.From(0, first), on_group); });
    tile.StoreTo(call.output);
  }

  template <class Format>
  static void Unpack(const std::byte* weights, size_t depth, std::byte* unpacked) {
    auto* next = reinterpret_cast<Unpacked*>(unpacked);
    ForEachBlock(reinterpret_cast<const PackedBlock<Format>*>(weights), depth,
                 [&](size_t /*first*/, const auto& block)
                     WEFT_INLINE_LAMBDA { next++->Unpack(block); });
  }
};

template <class Arithmetic, size_t kPrefetchLines, class Weights>
constexpr auto kShortTiles = []<size_t... kIndices>(std::index_sequence<kIndices...>) {
  return std::array<TileFunction, sizeof...(kIndices)>{
      Arithmetic::template Tile<kIndices + 1, kPrefetchLines, Weights>...};
}
(std::make_index_sequence<Arithmetic::kShortTileRows>());

// `Packed` is the type through which a tile reads the packed weights, or void if none can.
template <class Format, class Arithmetic, class Packed>
void MultiplyBy(const GemmTask& task) {
  using Activations = typename Arithmetic::Activations;
  using Unpacked = typename Arithmetic::Unpacked;
  constexpr bool kReadsPacked = !std::is_void_v<Packed>;
  constexpr size_t kBytesPerElement = Format::kPackedBytes * Activations::kValues / Format::kValues;
  constexpr size_t kLines = kReadsPacked ? (kBytesPerElement + kLine - 1) / kLine : 1;
  static constexpr Scheme kScheme = {
      .block_values = Format::kValues,
      .block_bytes = Format::kPackedBytes,
      .panel_bytes = Format::PanelBytes,
      .element_values = Activations::kValues,
      .element_bytes = sizeof(typename Activations::Element),
      .row_stride = Activations::RowStride,
      .deep_chunk = Arithmetic::kDeepChunk,
      .shallow_chunk = Arithmetic::kShallowChunk,
      .most_few_rows = kReadsPacked ? Format::kMostRowsOnPacked * kTuning.packed_rows_factor : 16,
      .unpack = std::is_same_v<Packed, Unpacked> ? nullptr : Arithmetic::template Unpack<Format>,
      .full_tile_rows = Arithmetic::kFullTileRows,
      .full_tile = Arithmetic::template Tile<Arithmetic::kFullTileRows, 1, Unpacked>,
      .short_tiles =
          kShortTiles<Arithmetic, kLines, std::conditional_t<kReadsPacked, Packed, Unpacked>>,
      .short_tiles_read_packed = kReadsPacked};
  Multiply(kScheme, task);
}

template <class Format>
void DecodeColumn(const std::byte* panel, size_t column, size_t depth, float* values,
                  std::byte* scratch) {
  constexpr size_t kChunk = FloatArithmetic::kShallowChunk;
  auto* decoded = reinterpret_cast<float*>(scratch);
  for (size_t k = 0; k < depth; k += kChunk) {
    const size_t count = Least(kChunk, depth - k);
    DecodePanel<Format>(panel + Format::PanelBytes(k), count, decoded);
    for (size_t i = 0; i < count; ++i) values[k + i] = decoded[i * kPanelColumns + column];
  }
}

template <class Format, class Arithmetic, class Packed>
constexpr GemmKernel kGemm = {&kActivationFormat<typename Arithmetic::Activations>,
                              MultiplyBy<Format, Arithmetic, Packed>};

template <class Format>
constexpr WeightKernels KernelsFor(weft_datatype datatype) {
  WeightKernels kernels = {datatype, PackPanel<Format>, DecodeColumn<Format>};
  if constexpr (IsFloat<Format>) {
    kernels.fast = kGemm<Format, FloatArithmetic, typename Format::Element>;
    kernels.precise = kernels.fast;
  } else {
    kernels.fast = kGemm<Format, IntegerArithmetic<typename Format::Kind>, PackedBlock<Format>>;
    kernels.precise = kGemm<Format, FloatArithmetic, void>;
  }
  return kernels;
}

template <weft_datatype... kDatatypes, class... Format>
constexpr auto KernelsForAll(FormatList<Listed<kDatatypes, Format>...> /*list*/) {
  return std::array{KernelsFor<Format>(kDatatypes)..., KernelsFor<NuqFormat>(weft_datatype_nuq)};
}

constexpr auto kFormats = KernelsForAll(Formats{});

}  // namespace

constexpr GemmKernels kGemmKernels = {
    kPanelColumns, std::lcm(kTuning.integer_tile_rows, kTuning.float_tile_rows), kScratchBytes,
    kTuning.memory_streams, kWithParentsKernels<kFormats>};

}  // namespace weft::WEFT_TIER
