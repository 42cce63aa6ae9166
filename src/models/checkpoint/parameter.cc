#include "src/models/checkpoint/parameter.h"

#include <string>
#include <utility>

#include "src/base/error.h"
#include "src/files/printable.h"
#include "src/operators/executor.h"
#include "src/quantization/format.h"

namespace weft::models {

Parameter::Parameter(FileTensor whole) : tensor(std::move(whole)), sources{tensor} {}

Parameter::Parameter(std::vector<FileTensor> inputs, weft_datatype datatype,
                     std::vector<size_t> shape, RowWriter writer)
    : tensor(DerivedTensor(inputs.front().name, datatype, std::move(shape))),
      sources(std::move(inputs)),
      write_rows(std::move(writer)) {
  tensor.compute = [self = *this](std::span<std::byte> values) {
    self.write_rows(RowReader(self).sources(), 0, self.tensor.RowCount(), values.data());
  };
}

FileTensor DerivedTensor(std::string name, weft_datatype datatype, std::vector<size_t> shape) {
  return {.name = std::move(name),
          .datatype = datatype,
          .type_name = GetFormat(datatype).name,
          .shape = std::move(shape)};
}

std::vector<float> ReadFloats(const FileTensor& tensor) {
  const auto find_format = [&]() -> const Format& { return GetFormat(tensor.datatype); };
  const Format& format = WithContext(find_format, "tensor ", Quoted(tensor.name));
  std::vector<std::byte> storage;
  const std::byte* row = tensor.Read(storage).data();
  std::vector<float> values(tensor.ElementCount());
  const size_t length = tensor.RowLength();
  for (size_t start = 0; start < values.size(); start += length, row += format.Bytes(length)) {
    format.decode(row, length, &values[start]);
  }
  tensor.DropPages();
  return values;
}

RowReader::RowReader(const Parameter& parameter)
    : parameter_(parameter),
      row_bytes_(parameter.tensor.BytesAs(parameter.tensor.datatype) / parameter.tensor.RowCount()),
      storage_(parameter.sources.size()) {
  for (const FileTensor& source : parameter.sources) {
    values_.push_back(source.Read(storage_[values_.size()]));
  }
}

RowReader::~RowReader() {
  for (const FileTensor& source : parameter_.sources) source.DropPages();
}

Bytes RowReader::Read(size_t first_row, size_t rows, pthreadpool_t pool) {
  if (!parameter_.write_rows) return values_[0].subspan(first_row * row_bytes_, rows * row_bytes_);
  rows_.resize(rows * row_bytes_);
  ParallelLoop(pool).Run(rows, rows_.size(), [&](Range range, std::byte* /*scratch*/) {
    parameter_.write_rows(values_, first_row + range.begin, range.end - range.begin,
                          rows_.data() + range.begin * row_bytes_);
  });
  return rows_;
}

}  // namespace weft::models
