// The two ways in which files spell the bytes of BPE tokens.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "src/text/vocabulary.h"

namespace weft {

enum class Alphabet : uint8_t {
  kByteLevel,      // Each byte is a printable character. Merging starts from bytes.
  kSentencePiece,  // Text with kSpaceMark for spaces, or <0xHH>. Merging starts from characters.
};

constexpr std::string_view kSpaceMark = "\u2581";

void AppendWithSpacesForMarks(std::string& result, std::string_view text);

// Appends the bytes that `spelling` stands for. Returns kPiece, kByte or, for a spelling that no
// text is ever turned into, kLiteral.
TokenKind AppendUnspelled(std::string& bytes, std::string_view spelling, Alphabet alphabet);

// The reverse, for a piece or a byte.
std::string Spell(std::string_view bytes, TokenKind kind, Alphabet alphabet);

void AddSpelled(Vocabulary& vocabulary, std::string_view spelling, Alphabet alphabet);

}  // namespace weft
