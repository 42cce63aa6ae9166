#include "src/microkernels/layout.h"

#include "src/microkernels/math.h"
#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

template <class From, class To>
void Convert(size_t rows, size_t columns, Rows<const std::byte> input, Rows<std::byte> output) {
  for (size_t row = 0; row < rows; ++row) {
    const auto* from = reinterpret_cast<const From*>(input[row]);
    auto* to = reinterpret_cast<To*>(output[row]);
    if constexpr (std::is_same_v<From, To>) {
      std::memcpy(to, from, columns * sizeof(To));
    } else {
      ForEachVectorUnrolled(columns, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
        Floats x = Load(from + i, lanes);
        // Rounding would carry some NaNs over to infinity or 0.
        if constexpr (std::is_same_v<To, BFloat16>) x = hn::IfThenElse(x == x, x, Splat(kNan));
        Store(x, to + i, lanes);
      });
    }
  }
}

// A square of 128-bit rows. Each round of interleaving moves one bit of the row's number into the
// column's.
template <class T>
WEFT_INLINE void TransposeSquare(Rows<const std::byte> input, Rows<std::byte> output) {
  constexpr hn::Full128<T> kTag;
  constexpr size_t kSize = 16 / sizeof(T);
  hn::Vec128<T> rows[kSize];
  WEFT_UNROLL
  for (size_t i = 0; i < kSize; ++i)
    rows[i] = hn::LoadU(kTag, reinterpret_cast<const T*>(input[i]));
  WEFT_UNROLL
  for (size_t round = 0; round < __builtin_ctz(kSize); ++round) {
    hn::Vec128<T> mixed[kSize];
    WEFT_UNROLL
    for (size_t i = 0; i < kSize / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(kTag, rows[i], rows[i + kSize / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(kTag, rows[i], rows[i + kSize / 2]);
    }
    WEFT_UNROLL
    for (size_t i = 0; i < kSize; ++i) rows[i] = mixed[i];
  }
  WEFT_UNROLL
  for (size_t i = 0; i < kSize; ++i) hn::StoreU(rows[i], kTag, reinterpret_cast<T*>(output[i]));
}

template <class T>
void Transpose(size_t rows, size_t columns, Rows<const std::byte> input, Rows<std::byte> output) {
  constexpr size_t kSize = 16 / sizeof(T);
  if (rows < kSize || columns < kSize) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        std::memcpy(output[column] + row * sizeof(T), input[row] + column * sizeof(T), sizeof(T));
      }
    }
    return;
  }
  // A band of rows fills whole cache lines of the output. The last squares overlap earlier ones.
  constexpr size_t kBand = 4 * kSize;
  for (size_t band = 0; band < rows; band += kBand) {
    const size_t end = Least(band + kBand, rows);
    for (size_t j = 0; j < columns; j += kSize) {
      const size_t column = Least(j, columns - kSize);
      for (size_t i = band; i < end; i += kSize) {
        const size_t row = Least(i, rows - kSize);
        TransposeSquare<T>(input.From(row, column * sizeof(T)),
                           output.From(column, row * sizeof(T)));
      }
    }
  }
}

}  // namespace

// In the order of weft_datatype. One copy serves both 16-bit types.
constexpr LayoutKernels kLayoutKernels = {
    .convert = {{Convert<float, float>, Convert<float, Float16>, Convert<float, BFloat16>},
                {Convert<Float16, float>, Convert<Float16, Float16>, Convert<Float16, BFloat16>},
                {Convert<BFloat16, float>, Convert<BFloat16, Float16>, Convert<Float16, Float16>}},
    .transpose = {Transpose<uint8_t>, Transpose<uint16_t>, Transpose<uint32_t>},
};

}  // namespace weft::WEFT_TIER
