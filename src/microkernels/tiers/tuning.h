// The sizes that a tier may choose. None changes a result.
#pragma once

#include <cstddef>

namespace weft {

struct Tuning {
  size_t panel_columns = 16;
  size_t float_tile_rows = 4;
  size_t integer_tile_rows = 4;
  size_t short_integer_tile_rows = 4;  // These tiles read packed weights.
  // The depth of an unpacked panel of codes that stays in the L1 cache.
  size_t integer_chunk = 2048;
  // Scales the count of rows that read packed weights. Unpacking pays later on a CPU that can shift
  // and mask beside its dot products.
  size_t packed_rows_factor = 1;
  // How many places a core reads at once when memory is its bound. Zen 3 is a third faster with
  // three than with one, and Zen 5 a quarter slower.
  size_t memory_streams = 3;
};

constexpr Tuning kAvx512Tuning = {.panel_columns = 32,
                                  .float_tile_rows = 8,
                                  .integer_chunk = 768,
                                  .packed_rows_factor = 3,
                                  .memory_streams = 1};

}  // namespace weft
