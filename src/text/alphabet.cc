#include "src/text/alphabet.h"

#include <array>
#include <charconv>

#include "src/text/unicode.h"

namespace weft {
namespace {

// The code point that stands for each byte. A printable Latin-1 character stands for itself; the
// other 68 bytes take the code points from 256 on.
constexpr auto kCodePointOfByte = [] {
  std::array<int16_t, 256> code_points{};
  int16_t next = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool is_printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    code_points[byte] = is_printable ? byte : next++;
  }
  return code_points;
}();

// The reverse, or -1.
constexpr auto kByteOfCodePoint = [] {
  std::array<int16_t, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int16_t byte = 0; byte < 256; ++byte) bytes[kCodePointOfByte[byte]] = byte;
  return bytes;
}();

TokenKind AppendByteLevel(std::string& bytes, std::string_view spelling) {
  const size_t start = bytes.size();
  for (size_t i = 0; i < spelling.size(); ++i) {
    size_t code_point = static_cast<uint8_t>(spelling[i]);
    if (code_point >= 0x80) {
      const bool has_two_bytes = (code_point & 0xE0) == 0xC0 && ++i < spelling.size();
      code_point = has_two_bytes ? (code_point & 0x1F) << 6 | (spelling[i] & 0x3F) : 0;
    }
    if (code_point >= kByteOfCodePoint.size() || kByteOfCodePoint[code_point] < 0) {
      bytes.replace(start, std::string::npos, spelling);
      return TokenKind::kLiteral;
    }
    bytes += static_cast<char>(kByteOfCodePoint[code_point]);
  }
  return TokenKind::kPiece;
}

TokenKind AppendSentencePiece(std::string& bytes, std::string_view spelling) {
  uint8_t byte = 0;
  if (spelling.size() == 6 && spelling.starts_with("<0x") && spelling.ends_with('>') &&
      std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr == &spelling[5]) {
    bytes += static_cast<char>(byte);
    return TokenKind::kByte;
  }
  AppendWithSpacesForMarks(bytes, spelling);
  return spelling.find(' ') == std::string_view::npos ? TokenKind::kPiece : TokenKind::kLiteral;
}

}  // namespace

void AppendWithSpacesForMarks(std::string& result, std::string_view text) {
  for (size_t mark = 0; (mark = text.find(kSpaceMark)) != std::string_view::npos;) {
    result.append(text.substr(0, mark)) += ' ';
    text.remove_prefix(mark + kSpaceMark.size());
  }
  result += text;
}

TokenKind AppendUnspelled(std::string& bytes, std::string_view spelling, Alphabet alphabet) {
  return alphabet == Alphabet::kByteLevel ? AppendByteLevel(bytes, spelling)
                                          : AppendSentencePiece(bytes, spelling);
}

std::string Spell(std::string_view bytes, TokenKind kind, Alphabet alphabet) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string spelling;
  for (const char byte : bytes) {
    const auto value = static_cast<uint8_t>(byte);
    if (alphabet == Alphabet::kByteLevel) {
      AppendCharacter(spelling, kCodePointOfByte[value]);
    } else if (kind == TokenKind::kByte) {
      spelling += {'<', '0', 'x', kDigits[value / 16], kDigits[value % 16], '>'};
    } else {
      spelling += byte == ' ' ? kSpaceMark : std::string_view(&byte, 1);
    }
  }
  return spelling;
}

void AddSpelled(Vocabulary& vocabulary, std::string_view spelling, Alphabet alphabet) {
  std::string bytes;
  const TokenKind kind = AppendUnspelled(bytes, spelling, alphabet);
  vocabulary.Add(bytes, kind);
}

}  // namespace weft
