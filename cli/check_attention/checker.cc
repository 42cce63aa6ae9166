#include "cli/check_attention/checker.h"

#include <algorithm>
#include <cmath>

#include "cli/check_attention/kernel.h"
#include "cli/check_attention/tolerances.h"
#include "src/base/error.h"

namespace weft::xqa {
namespace {

constexpr double kSmallestNormalHalf = 0x1p-14;
constexpr double kLargestHalf = 65504;

// Judged by the kernel's stages, so that a dump whose x is wrongly zero is off instead.
void RequireCheckable(const Dump& ours, double kv_scale) {
  for (size_t tile = 0; tile < kTiles; ++tile) {
    for (size_t row = 0; row < kRows; ++row) {
      const double maximum = ours[kTileRowMax](tile, row);
      const double largest_x = std::exp(maximum * kv_scale / std::sqrt(kHeadSize) - maximum);
      if (largest_x >= kSmallestNormalHalf && largest_x <= kLargestHalf) continue;
      Fail(weft_status_unsupported_parameter, "the dump is uncheckable from x on: x ",
           largest_x < 1 ? "underflows" : "overflows", " f16 at tile ", tile, ", row ", row,
           ", where tileRowMax is ", maximum);
    }
  }
}

std::string Place(const Grid& grid, size_t index) {
  const size_t row = index / grid.columns;
  return Concat(grid.tiles > 1 ? Concat("tile ", row / grid.rows, ", ") : "", "row ",
                row % grid.rows, grid.columns > 1 ? Concat(", column ", index % grid.columns) : "");
}

// Returns the largest difference.
double Compare(Stage stage, const Grid& ours, const Grid& theirs, const Grid& tolerances) {
  double largest = 0;
  for (size_t i = 0; i < ours.values.size(); ++i) {
    const double difference = std::abs(theirs.values[i] - ours.values[i]);
    if (!(difference <= tolerances.values[i])) {
      Fail(weft_status_file_invalid, NameOf(stage), " is off at ", Place(ours, i),
           ": the file has ", theirs.values[i], ", the kernel ", ours.values[i],
           ", and the tolerance is ", tolerances.values[i]);
    }
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace

void CheckDump(const Dump& dump, double kv_scale,
               const std::function<void(Stage, double)>& passed) {
  const Dump ours = RunKernel(dump, kv_scale);
  const Dump tolerances = Tolerances(ours, dump, kv_scale);
  for (const Stage stage : kResults) {
    if (stage == kX) RequireCheckable(ours, kv_scale);
    passed(stage, Compare(stage, ours[stage], dump[stage], tolerances[stage]));
  }
}

}  // namespace weft::xqa
