#include "src/operators/conversion.h"

#include <algorithm>
#include <array>

#include "src/operators/executor.h"

using namespace weft;

namespace {

constexpr size_t kBatch = 1024;  // A whole number of blocks in every format.

}  // namespace

void Conversion::Convert(const std::byte* input, size_t count, std::byte* output) {
  if (&from_ == &to_) {
    std::copy_n(input, from_.Bytes(count), output);
    return;
  }
  std::array<float, kBatch> values;
  for (size_t done = 0; done < count; done += kBatch) {
    const size_t batch = std::min(kBatch, count - done);
    from_.decode(input + from_.Bytes(done), batch, values.data());
    if (!to_.encode(values.data(), batch, output + to_.Bytes(done))) all_fit_ = false;
  }
}

void weft::RequireFit(bool fit, const Format& format) {
  Require(fit, "a value is ", format.quantized() ? "not finite or " : "", "too large for ",
          format.name);
}

weft_status weft_convert_values(weft_datatype input_type, weft_datatype output_type, size_t count,
                                const void* input, void* output, pthreadpool_t pool) {
  return Guard([&] {
    Require(count == 0 || (input != nullptr && output != nullptr), "a buffer is null");
    const Format& from = GetFormat(input_type);
    const Format& to = GetFormat(output_type);
    const size_t bytes = from.Bytes(count) + to.Bytes(count);
    Conversion conversion(from, to);
    ParallelLoop(pool).Run(DivideRoundUp(count, kBatch), bytes, [&](Range batches, std::byte*) {
      const size_t begin = batches.begin * kBatch;
      conversion.Convert(static_cast<const std::byte*>(input) + from.Bytes(begin),
                         std::min(batches.end * kBatch, count) - begin,
                         static_cast<std::byte*>(output) + to.Bytes(begin));
    });
    RequireFit(conversion.all_fit(), to);
  });
}
