// Quantizes an rwkv.cpp file, to the same weights as rwkv.cpp does.
#pragma once

#include <functional>
#include <string_view>

#include "src/files/model_file.h"
#include "src/models/quantizer/tensor_writer.h"
#include "src/quantization/format.h"

namespace weft::models {

// Takes a name in either case. Fails, listing them, unless it is one of the formats to write.
const Format& GetRwkvBinFormat(std::string_view name);

// Fails unless every tensor is f32 or f16.
void RequireUnquantized(const ModelFile& file);

bool KeepsPrecisionInRwkvBin(const FileTensor& tensor);

// Hears of each tensor, and of the format that it takes, before it is written.
using TensorObserver = std::function<void(const FileTensor& tensor, const Format& format)>;

// `input` has passed RequireUnquantized. The caller commits the writer's output.
void QuantizeRwkvBin(const ModelFile& input, const Format& format, const TensorObserver& observe,
                     TensorWriter& writer);

}  // namespace weft::models
