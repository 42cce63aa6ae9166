// Streams tensors from one file to another, whatever the containers.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "src/files/atomic_file.h"
#include "src/files/model_file.h"
#include "src/quantization/format.h"
#include "weft.h"

namespace weft::models {

// Holds a few megabytes at a time, and the whole of a tensor whose values must be computed.
class TensorWriter {
 public:
  // Hears how many more values have been written.
  using Observer = std::function<void(size_t values)>;

  TensorWriter(AtomicFile& output, pthreadpool_t pool, Observer observe = {})
      : output_(output), pool_(pool), observe_(std::move(observe)) {}

  AtomicFile& output() const { return output_; }

  // Fails, naming the tensor, on a value that `format` cannot hold.
  void Write(const FileTensor& tensor, const Format& format);

 private:
  AtomicFile& output_;
  pthreadpool_t pool_;
  Observer observe_;
  std::vector<std::byte> computed_;
  std::vector<std::byte> encoded_;
};

}  // namespace weft::models
