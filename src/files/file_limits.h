// Bounds on what a file may declare, all well above real models. docs/safety.md lists them.
#pragma once

#include <cstddef>

namespace weft {

constexpr size_t kMaxFiles = 4096;  // Of one model.
constexpr size_t kMaxTensors = size_t{1} << 15;
constexpr size_t kMaxTensorRank = 8;
constexpr size_t kMaxNameBytes = 512;  // Of a tensor or a GGUF key.
constexpr size_t kMaxStringBytes = size_t{1} << 20;
constexpr size_t kMaxNesting = 64;

// For a GGUF file's header and for a tokenizer's file: the size, and the memory that reading takes.
constexpr size_t kMaxMetadataBytes = size_t{80} << 20;
constexpr size_t kMaxGgufKeys = size_t{1} << 16;
constexpr size_t kMaxGgufArrayLength = size_t{1} << 21;

// For any other JSON.
constexpr size_t kMaxJsonBytes = size_t{16} << 20;
constexpr size_t kMaxJsonValues = size_t{1} << 18;

constexpr size_t kMaxZipDirectoryBytes = size_t{4} << 20;
constexpr size_t kMaxPickleSteps = size_t{1} << 19;  // A tensor takes about 30.
constexpr size_t kMaxViewedTimes = 8;  // A PyTorch file's tensors, over the size of the file.

}  // namespace weft
