#include "src/models/quantizer/tensor_writer.h"

#include <algorithm>

#include "src/base/arithmetic.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"
#include "src/operators/conversion.h"
#include "src/operators/executor.h"

namespace weft::models {
namespace {

constexpr size_t kSliceValues = size_t{1} << 20;

// Returns whether `to` can hold all the values.
bool ConvertRows(const Format& from, const Format& to, size_t rows, size_t width,
                 const std::byte* input, std::byte* output, pthreadpool_t pool) {
  Conversion conversion(from, to);
  ParallelLoop(pool).Run(rows, rows * from.Bytes(width), [&](Range range, std::byte*) {
    for (size_t row = range.begin; row < range.end; ++row) {
      conversion.Convert(input + row * from.Bytes(width), width, output + row * to.Bytes(width));
    }
  });
  return conversion.all_fit();
}

}  // namespace

void TensorWriter::Write(const FileTensor& tensor, const Format& format) {
  const Format& stored = GetFormat(tensor.datatype);
  const size_t width = tensor.RowLength();
  const std::span<const std::byte> values = tensor.Read(computed_);
  for (size_t first = 0, rows = 0; first < tensor.RowCount(); first += rows) {
    rows = std::min(DivideRoundUp(kSliceValues, width), tensor.RowCount() - first);
    const auto slice = values.subspan(first * stored.Bytes(width), rows * stored.Bytes(width));
    if (&format == &stored) {
      output_.Write(slice);
    } else {
      encoded_.resize(rows * format.Bytes(width));
      RequireValid(ConvertRows(stored, format, rows, width, slice.data(), encoded_.data(), pool_),
                   tensor.file == nullptr ? "" : tensor.file->path() + ": ", "the tensor ",
                   Quoted(tensor.name), " has a value that is not finite or too large for ",
                   format.name);
      output_.Write(encoded_);
    }
    if (!tensor.compute && tensor.file != nullptr) tensor.file->DropPages(slice);
    if (observe_) observe_(rows * width);
  }
  tensor.DropPages();
}

}  // namespace weft::models
