// A model from another container, as a GGUF file would hold it.
#pragma once

#include "src/files/gguf_metadata.h"
#include "src/files/model_file.h"

namespace weft::models {

// Sets general.architecture and the keys under it. Tensors are computed when they are read.
GgufModel ToGguf(const ModelFile& file);

}  // namespace weft::models
