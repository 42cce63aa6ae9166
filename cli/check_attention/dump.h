// The stages of one decoding step of one KV head, as TensorRT-LLM's XQA keeps them in raw files.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "weft.h"

namespace weft::xqa {

constexpr size_t kRows = 32;  // Query heads.
constexpr size_t kHeadSize = 256;
constexpr size_t kTiles = 4;
constexpr size_t kTileKeys = WEFT_PAGE_POSITIONS;
constexpr size_t kKeys = kTiles * kTileKeys;

enum Stage { kQ, kK, kV, kQk, kTileRowMax, kX, kTileRowSum, kAcc1PerStep, kOut };
constexpr std::array kInputs = {kQ, kK, kV};
constexpr std::array kAllStages = {kQ, kK,          kV,           kQk, kTileRowMax,
                                   kX, kTileRowSum, kAcc1PerStep, kOut};
constexpr std::span kResults = std::span(kAllStages).subspan(kInputs.size());

const char* NameOf(Stage stage);

// One stage. The inputs and the output have a single tile.
struct Grid {
  double& operator()(size_t tile, size_t row, size_t column = 0) {
    return values[(tile * rows + row) * columns + column];
  }
  double operator()(size_t tile, size_t row, size_t column = 0) const {
    return values[(tile * rows + row) * columns + column];
  }

  size_t tiles;
  size_t rows;
  size_t columns;
  std::vector<double> values = std::vector<double>(tiles * rows * columns);
};

class Dump {
 public:
  // All zeros.
  Dump();

  Grid& operator[](Stage stage) { return grids_[stage]; }
  const Grid& operator[](Stage stage) const { return grids_[stage]; }

 private:
  std::vector<Grid> grids_;
};

// Fails, naming the file, if one is missing or has the wrong size, or if an input is not finite.
Dump ReadDump(const std::string& folder, std::span<const Stage> stages);

// Rounds each stage to its file's type. Creates the folder if it is missing.
void WriteDump(const Dump& dump, const std::string& folder);

}  // namespace weft::xqa
