#include "src/models/quantizer/tensor_writer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "src/base/float_mode.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"

namespace weft::models {
namespace {

// Both are whole numbers of blocks in every format.
constexpr size_t kSliceValues = size_t{1} << 20;
constexpr size_t kTaskValues = 4096;

// weft_convert_values would do, but a format that is only written has no weft_datatype.
struct Encoding {
  static void Task(void* context, size_t first, size_t count) {
    auto& self = *static_cast<Encoding*>(context);
    const FloatMode mode;
    std::array<float, kTaskValues> values;
    self.from.decode(self.input + self.from.Bytes(first), count, values.data());
    if (!self.to.encode(values.data(), count, self.output + self.to.Bytes(first))) self.fit = false;
  }

  const Format& from;
  const Format& to;
  const std::byte* input;
  std::byte* output;
  std::atomic<bool> fit = true;
};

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
      Encoding encoding = {stored, format, slice.data(), encoded.data()};
      pthreadpool_parallelize_1d_tile_1d(pool, Encoding::Task, &encoding, count, kTaskValues, 0);
      RequireValid(encoding.fit, tensor.file->path(), ": the tensor ", Quoted(tensor.name),
                   " has a value that is not finite or too large for ", format.name);
      output.Write(encoded);
    }
    tensor.file->DropPages(slice);
  }
}

}  // namespace weft::models
