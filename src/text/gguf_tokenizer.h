#pragma once

#include <memory>

#include "src/files/metadata.h"
#include "src/text/tokenizer.h"

namespace weft {

// From the "tokenizer.ggml" keys of a GGUF file; null if they name no vocabulary.
std::unique_ptr<Tokenizer> LoadGgufTokenizer(const Metadata& metadata);

}  // namespace weft
