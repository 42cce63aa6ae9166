// Byte-level and SentencePiece BPE. Text passes through these steps: added tokens, normalization,
// normalized added tokens, the leading space, splitting into words, and merging.
#pragma once

#include <memory>

#include "src/text/definition.h"
#include "src/text/tokenizer.h"

namespace weft {

std::unique_ptr<Tokenizer> MakeBpeTokenizer(TokenizerDefinition definition);

}  // namespace weft
