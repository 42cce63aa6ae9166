// What turns a checkpoint's tensors into GGUF's. Each checks shapes at once and reads data later.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "src/files/model_file.h"
#include "src/models/checkpoint/parameter.h"

namespace weft::models {

using Extents = std::vector<size_t>;
// From the index of a result's row or element to the index in its source.
using IndexMap = std::function<size_t(size_t)>;

// Fails with weft_status_invalid_parameter, giving the tensor's shape and what is `needed`.
[[noreturn]] void RejectShape(const FileTensor& tensor, const std::string& needed);
void RequireElements(const FileTensor& tensor, size_t count);

// ---- Vectors. All results but those of reshaping are f32.

FileTensor Reshaped(const FileTensor& tensor, Extents shape);
FileTensor Flattened(const FileTensor& tensor);
FileTensor Given(std::string name, std::vector<float> values);
FileTensor Mapped(const FileTensor& tensor, float (*function)(float));
FileTensor Gathered(const FileTensor& tensor, Extents shape, IndexMap source_of);
// Each part has `width` values.
FileTensor Stacked(const std::vector<FileTensor>& parts, size_t width);

// ---- Matrices, and stacks of them.

// The rows `first`, `first + step` and so on, of each matrix.
struct EveryNth {
  size_t step = 1;
  size_t first = 0;
};

Parameter PermutedRows(const FileTensor& matrix, IndexMap source_of);
// Exchanges the last two axes of a float tensor, then takes `rows`.
Parameter Transposed(const FileTensor& matrices, EveryNth rows = {});
// Joins MXFP4 as transformers stores it: uint8 `codes` [matrices, rows, blocks, 16], with
// neighbours in a byte, and `exponents` [matrices, rows, blocks].
Parameter JoinedMxfp4(const FileTensor& codes, const FileTensor& exponents, EveryNth rows);

}  // namespace weft::models
