// Writes a tokenizer as the keys of a GGUF file.
#pragma once

#include <cstddef>
#include <string>

namespace weft {

class GgufMetadata;
class ModelFile;

// Sets the keys "tokenizer.*" and "general.sampling.*" from the tokenizer at `tokenizer_path` or,
// if that is empty, from the model's own. There are `embedding_rows` tokens. Fails if GGUF cannot
// express the tokenizer.
void WriteGgufVocabulary(const ModelFile& model, const std::string& tokenizer_path,
                         size_t embedding_rows, GgufMetadata& out);

}  // namespace weft
