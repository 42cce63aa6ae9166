#include "src/files/printable.h"

#include <cwchar>
#include <locale>

namespace weft {
namespace {

// The length of the first character, or 0 if it is a control character or invalid. The standard
// library decodes it, which keeps the text libraries out of librwkv.
size_t PrintableCharacterBytes(std::string_view text) {
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* end = begin;
  std::mbstate_t state{};
  char32_t code = 0;  // Stays so on invalid input, except for a surrogate.
  char32_t* code_end = nullptr;
  std::use_facet<Utf8>(std::locale::classic())
      .in(state, begin, begin + text.size(), end, &code, &code + 1, code_end);
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return control || surrogate ? 0 : end - begin;
}

}  // namespace

std::string Printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string printable;
  while (!text.empty()) {
    if (const size_t length = PrintableCharacterBytes(text); length > 0) {
      printable += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      printable += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
      text.remove_prefix(1);
    }
  }
  return printable;
}

std::string Abridged(std::string_view text) {
  constexpr size_t kLongest = 200;
  return Printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

std::string Quoted(std::string_view text) { return "'" + Abridged(text) + "'"; }

}  // namespace weft
