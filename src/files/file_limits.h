// Bounds on what a file may declare, all well above real models.
#pragma once

#include <cstddef>

namespace weft {

constexpr size_t kMaxTensors = size_t{1} << 18;
constexpr size_t kMaxTensorRank = 8;
constexpr size_t kMaxNameBytes = 1024;  // Of a tensor or a GGUF key.
constexpr size_t kMaxGgufKeys = size_t{1} << 16;
constexpr size_t kMaxJsonDepth = 64;

// For one JSON text, or all the key-values of one GGUF file.
constexpr size_t kMaxMetadataBytes = 100'000'000;
constexpr size_t kMaxMetadataValues = size_t{1} << 22;

}  // namespace weft
