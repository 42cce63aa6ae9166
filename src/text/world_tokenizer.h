// RWKV's World tokenizer, which takes the longest token at each step.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "src/text/definition.h"
#include "src/text/tokenizer.h"

namespace weft {

// Fails unless every byte is a piece.
std::unique_ptr<Tokenizer> MakeWorldTokenizer(TokenizerDefinition definition);

// Holds only token 0, which ends a text.
TokenizerDefinition StartWorldDefinition();

// RWKV's vocabulary file has lines of an id, a Python string or bytes literal, and its size in
// bytes. Hugging Face's vocab.txt has only the literals, from id 0 on.
bool LooksLikeWorldVocabulary(std::string_view text);
TokenizerDefinition ReadWorldVocabulary(std::string_view text);

// Undoes the escapes inside a Python literal. In a bytes literal \xHH is a byte, not a code point.
std::string UnescapePython(std::string_view text, bool is_bytes);

}  // namespace weft
