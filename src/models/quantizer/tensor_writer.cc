#include "src/models/quantizer/tensor_writer.h"

#include <algorithm>
#include <vector>

#include "src/files/file_error.h"
#include "src/files/printable.h"
#include "src/operators/conversion.h"

namespace weft::models {
namespace {

constexpr size_t kSliceValues = size_t{1} << 20;  // A whole number of blocks in every format.

}  // namespace

void WriteTensorData(const FileTensor& tensor, const Format& format, pthreadpool_t pool,
                     AtomicFile& output) {
  const Format& stored = GetFormat(tensor.datatype);
  const size_t total = tensor.ElementCount();
  std::vector<std::byte> encoded;
  for (size_t first = 0; first < total; first += kSliceValues) {
    const size_t count = std::min(kSliceValues, total - first);
    const auto slice = tensor.data.subspan(stored.Bytes(first), stored.Bytes(count));
    if (&format == &stored) {
      output.Write(slice);
    } else {
      encoded.resize(format.Bytes(count));
      const bool fit = TryConvertValues(stored, format, count, slice.data(), encoded.data(), pool);
      RequireValid(fit, tensor.file->path(), ": the tensor ", Quoted(tensor.name),
                   " has a value that is not finite or too large for ", format.name);
      output.Write(encoded);
    }
    tensor.file->DropPages(slice);
  }
}

}  // namespace weft::models
