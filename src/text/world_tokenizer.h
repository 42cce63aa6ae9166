// RWKV's World tokenizer, which takes the longest token at each step.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "src/text/tokenizer.h"
#include "src/text/vocabulary.h"

namespace weft {

// Token 0 ends a text. Fails unless every byte is a piece.
std::unique_ptr<Tokenizer> MakeWorldTokenizer(Vocabulary vocabulary);

// A vocabulary file has lines of an id, a Python string or bytes literal, and its size in bytes.
bool LooksLikeWorldVocabulary(std::string_view text);
Vocabulary ParseWorldVocabulary(std::string_view text);

// Undoes the escapes inside a Python literal. In a bytes literal \xHH is a byte, not a code point.
std::string UnescapePython(std::string_view text, bool is_bytes);

}  // namespace weft
