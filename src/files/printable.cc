#include "src/files/printable.h"

#include <utf8proc.h>

namespace weft {

std::string Printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string printable;
  while (!text.empty()) {
    utf8proc_int32_t code_point = 0;
    const utf8proc_ssize_t length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                         static_cast<utf8proc_ssize_t>(text.size()), &code_point);
    if (length > 0 && utf8proc_category(code_point) != UTF8PROC_CATEGORY_CC) {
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
