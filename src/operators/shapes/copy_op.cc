// A box is reduced to the fewest axes, and cut into tiles within two of them.
#include "src/operators/shapes/copy_op.h"

#include <cstring>

#include "src/microkernels/layout.h"

namespace weft {
namespace {

constexpr size_t kTileBytes = size_t{16} << 10;
constexpr size_t kTransposedTileSize = 64;

// Strides count bytes.
struct Axis {
  size_t extent = 1;
  size_t from = 0;
  size_t to = 0;
};

// Innermost first. Axis 0 counts bytes that are contiguous on both sides, and there are at least
// two.
struct Box {
  Box(size_t element_bytes, std::span<const size_t> dims, const Corner& from, const Corner& to) {
    axes[0] = {element_bytes, 1, 1};
    for (size_t i = dims.size(); i-- > 0;) {
      Axis& last = axes[rank - 1];
      empty |= dims[i] == 0;
      if (from.strides[i] == last.extent * last.from && to.strides[i] == last.extent * last.to) {
        last.extent *= dims[i];
      } else if (dims[i] != 1) {
        axes[rank++] = {dims[i], from.strides[i], to.strides[i]};
      }
    }
    rank = std::max<size_t>(rank, 2);
  }

  // Calls body(extent along axis 1, extent along axis 0, source offset, target offset).
  void ForEachTile(const Task& task, size_t height, size_t width, const auto& body) const {
    std::array tiles = axes;
    tiles[0] = {DivideRoundUp(axes[0].extent, width), width * axes[0].from, width * axes[0].to};
    tiles[1] = {DivideRoundUp(axes[1].extent, height), height * axes[1].from, height * axes[1].to};
    size_t count = 1;
    for (size_t i = 0; i < rank; ++i) count *= tiles[i].extent;
    const Range share = task.Share(count);
    std::array<size_t, kMaxRank> at = {};
    for (size_t i = 0, rest = share.begin; rest > 0 && i < rank; rest /= tiles[i++].extent) {
      at[i] = rest % tiles[i].extent;
    }
    for (size_t tile = share.begin; tile < share.end; ++tile) {
      size_t from = 0;
      size_t to = 0;
      for (size_t i = 0; i < rank; ++i) {
        from += at[i] * tiles[i].from;
        to += at[i] * tiles[i].to;
      }
      body(std::min(height, axes[1].extent - at[1] * height),
           std::min(width, axes[0].extent - at[0] * width), from, to);
      for (size_t i = 0; i < rank && ++at[i] == tiles[i].extent; ++i) at[i] = 0;
    }
  }

  static constexpr size_t kMaxRank = WEFT_MAX_TENSOR_DIMS + 1;

  std::array<Axis, kMaxRank> axes;
  size_t rank = 1;
  bool empty = false;
};

void CopyRows(size_t rows, size_t bytes, Rows<const std::byte> from, Rows<std::byte> to) {
  const auto copy = [&](auto size) {
    for (size_t row = 0; row < rows; ++row) std::memcpy(to[row], from[row], size);
  };
  // Single floats and pairs of them would cost a call each.
  if (bytes == 4) return copy(std::integral_constant<size_t, 4>());
  if (bytes == 8) return copy(std::integral_constant<size_t, 8>());
  copy(bytes);
}

void CopyRuns(const Task& task, const Box& box, size_t most_bytes, const std::byte* from,
              std::byte* to) {
  const size_t width = std::min(box.axes[0].extent, most_bytes);
  box.ForEachTile(
      task, kTileBytes / width, width,
      [&](size_t rows, size_t bytes, size_t source, size_t target) {
        CopyRows(rows, bytes, {from + source, box.axes[1].from}, {to + target, box.axes[1].to});
      });
}

}  // namespace

Corner::Corner(const Tensor& tensor) : data(tensor.data) {
  size_t stride = ElementBytes(tensor.datatype);
  for (size_t axis = tensor.shape.rank(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= axis + 1 == tensor.shape.rank() ? tensor.row_stride : tensor.shape[axis];
  }
}

void CopyShare(const Kernels& kernels, const Task& task, weft_datatype datatype,
               std::span<const size_t> dims, const Corner& from, const Corner& to) {
  Box box(ElementBytes(datatype), dims, from, to);
  if (box.empty) return;
  // If the source is contiguous along one axis and the target along another, those transpose.
  const size_t run = box.axes[0].extent;
  const std::span outer = std::span(box.axes).first(box.rank).subspan(2);
  const auto across = std::ranges::find(outer, run, &Axis::from);
  if (across == outer.end() || box.axes[1].to != run || run > 4 || run == 3) {
    return CopyRuns(task, box, kTileBytes, from.data, to.data);
  }
  box.axes[0] = std::exchange(*across, {});
  box.ForEachTile(task, kTransposedTileSize, kTransposedTileSize,
                  [&](size_t rows, size_t columns, size_t source, size_t target) {
                    kernels.layout.Transposer(run)(rows, columns,
                                                   {from.data + source, box.axes[1].from},
                                                   {to.data + target, box.axes[0].to});
                  });
}

void FillShare(const Task& task, weft_datatype datatype, std::span<const size_t> dims,
               std::span<const std::byte> pattern, const Corner& to) {
  Box box(ElementBytes(datatype), dims, to, to);
  for (Axis& axis : box.axes) axis.from = 0;
  if (!box.empty) CopyRuns(task, box, pattern.size(), pattern.data(), to.data);
}

size_t TasksToCopy(const Step& step, size_t bytes) {
  return step.TasksFor(DivideRoundUp(bytes, kTileBytes), bytes / 8);
}

}  // namespace weft
