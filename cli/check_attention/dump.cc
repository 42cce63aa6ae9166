#include "cli/check_attention/dump.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "src/base/float16.h"
#include "src/files/atomic_file.h"
#include "src/files/file_error.h"
#include "src/files/mapped_file.h"

namespace weft::xqa {
namespace {

struct Layout {
  const char* name;
  std::vector<size_t> extents;  // Of the file.
  bool is_f16;
  size_t tiles, rows, columns;
  // The file holds blocks of this size, in row-major order both among and within them.
  size_t block_rows = 1;
  size_t block_columns = columns;

  size_t GridIndex(size_t file_index) const {
    const size_t block = file_index / (block_rows * block_columns);
    const size_t blocks_across = columns / block_columns;
    const size_t row = block / blocks_across * block_rows + file_index / block_columns % block_rows;
    return row * columns + block % blocks_across * block_columns + file_index % block_columns;
  }

  std::string PathIn(const std::string& folder) const {
    std::string file = name;
    for (size_t i = 0; i < extents.size(); ++i) file += Concat(i == 0 ? "_" : "x", extents[i]);
    return std::filesystem::path(folder) / Concat(file, is_f16 ? "_f16.bin" : "_f32.bin");
  }
};

const Layout& LayoutOf(Stage stage) {
  static const Layout kLayouts[] = {
      {"q", {8, kRows, 32}, true, 1, kRows, kHeadSize, kRows, 32},
      {"k", {8, kTiles, kTileKeys, 32}, true, 1, kKeys, kHeadSize, kKeys, 32},
      {"v", {8, 4, 32, 64}, true, 1, kKeys, kHeadSize, 32, 64},
      {"qk", {kTiles, kRows, kTileKeys}, false, kTiles, kRows, kTileKeys},
      {"tileRowMax", {kTiles, kRows}, false, kTiles, kRows, 1},
      {"x", {kTiles, kRows, kTileKeys}, true, kTiles, kRows, kTileKeys},
      {"tileRowSum", {kTiles, kRows}, false, kTiles, kRows, 1},
      {"acc1PerStep", {kTiles, kRows, kHeadSize}, false, kTiles, kRows, kHeadSize},
      {"out", {kRows, kHeadSize}, true, 1, kRows, kHeadSize},
  };
  return kLayouts[stage];
}

void ReadGrid(const Layout& layout, const std::string& path, Grid& grid) {
  const MappedFile file(path);
  const size_t size = grid.values.size() * (layout.is_f16 ? sizeof(Float16) : sizeof(float));
  RequireValid(file.bytes().size() == size, path, ": the file has ", file.bytes().size(),
               " bytes, not ", size);
  const auto* halves = reinterpret_cast<const Float16*>(file.bytes().data());
  const auto* floats = reinterpret_cast<const float*>(file.bytes().data());
  for (size_t i = 0; i < grid.values.size(); ++i) {
    grid.values[layout.GridIndex(i)] = layout.is_f16 ? ToFloat(halves[i]) : floats[i];
  }
}

void WriteGrid(const Layout& layout, const std::string& path, const Grid& grid) {
  std::vector<float> floats(grid.values.size());
  for (size_t i = 0; i < floats.size(); ++i) {
    floats[i] = static_cast<float>(grid.values[layout.GridIndex(i)]);
  }
  std::vector<Float16> halves(floats.size());
  std::ranges::transform(floats, halves.begin(), ToFloat16);
  AtomicFile file(path);
  file.Write(layout.is_f16 ? std::as_bytes(std::span(halves)) : std::as_bytes(std::span(floats)));
  file.Commit();
}

}  // namespace

const char* NameOf(Stage stage) { return LayoutOf(stage).name; }

Dump::Dump() {
  for (const Stage stage : kAllStages) {
    const Layout& layout = LayoutOf(stage);
    grids_.push_back({layout.tiles, layout.rows, layout.columns});
  }
}

Dump ReadDump(const std::string& folder, std::span<const Stage> stages) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  Dump dump;
  for (const Stage stage : stages) {
    const std::string path = LayoutOf(stage).PathIn(folder);
    ReadGrid(LayoutOf(stage), path, dump[stage]);
    RequireValid(stage > kInputs.back() || std::ranges::all_of(dump[stage].values, is_finite), path,
                 ": the file holds NaN or infinity");
  }
  return dump;
}

void WriteDump(const Dump& dump, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    Fail(weft_status_file_unreadable, folder, ": cannot create the folder: ", error.message());
  }
  for (const Stage stage : kAllStages) {
    WriteGrid(LayoutOf(stage), LayoutOf(stage).PathIn(folder), dump[stage]);
  }
}

}  // namespace weft::xqa
