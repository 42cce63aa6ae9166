// Bounds on what a file may declare, all well above real models.
#pragma once

#include <cstddef>

namespace weft {

constexpr size_t kMaxTensors = size_t{1} << 18;
constexpr size_t kMaxTensorRank = 8;
constexpr size_t kMaxNameBytes = 1024;  // Of a tensor or a GGUF key.
constexpr size_t kMaxGgufKeys = size_t{1} << 16;
constexpr size_t kMaxJsonDepth = 64;
constexpr size_t kMaxParts = 4096;  // Files of one model.

constexpr size_t kMaxPickleSteps = size_t{1} << 19;  // A tensor takes about 30.
constexpr size_t kMaxPickledTensors = size_t{1} << 14;
constexpr size_t kMaxViewedTimes = 8;  // A PyTorch file's tensors, over the size of the file.

// For one JSON text, or all the key-values of one GGUF file.
constexpr size_t kMaxMetadataBytes = 100'000'000;
constexpr size_t kMaxMetadataValues = size_t{1} << 22;

}  // namespace weft
