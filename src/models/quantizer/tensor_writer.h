// Streams a tensor from one file to another, whatever the containers.
#pragma once

#include "src/files/atomic_file.h"
#include "src/files/model_file.h"
#include "src/quantization/format.h"
#include "weft.h"

namespace weft::models {

// Writes the values of a float tensor as `format`, holding a few megabytes at a time. Fails, naming
// the tensor, on a value that the format cannot hold.
void WriteTensorData(const FileTensor& tensor, const Format& format, pthreadpool_t pool,
                     AtomicFile& output);

}  // namespace weft::models
