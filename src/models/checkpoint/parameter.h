// A tensor as a model needs it, which is computed from a file's tensors only when it is read.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "src/files/model_file.h"
#include "weft.h"

namespace weft::models {

using Bytes = std::span<const std::byte>;

struct Parameter {
  // Writes some rows, given all the values of each source. Must not throw.
  using RowWriter = std::function<void(std::span<const Bytes> sources, size_t first_row,
                                       size_t rows, std::byte* output)>;

  Parameter(FileTensor whole);  // NOLINT(google-explicit-constructor)
  // One that is too large to be computed as a whole on one thread.
  Parameter(std::vector<FileTensor> inputs, weft_datatype datatype, std::vector<size_t> shape,
            RowWriter writer);

  FileTensor tensor;  // Has the name of its source, for messages.
  std::vector<FileTensor> sources;
  RowWriter write_rows;
};

// A tensor without data, for its `compute` to be set.
FileTensor DerivedTensor(std::string name, weft_datatype datatype, std::vector<size_t> shape);

std::vector<float> ReadFloats(const FileTensor& tensor);

// Takes the sources' pages out of resident memory when it ends.
class RowReader {
 public:
  explicit RowReader(const Parameter& parameter);
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  ~RowReader();

  // Valid until the next call.
  Bytes Read(size_t first_row, size_t rows, pthreadpool_t pool);
  std::span<const Bytes> sources() const { return values_; }

 private:
  const Parameter& parameter_;
  size_t row_bytes_;
  std::vector<std::vector<std::byte>> storage_;
  std::vector<Bytes> values_;
  std::vector<std::byte> rows_;
};

}  // namespace weft::models
