#include "src/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>

namespace weft {
namespace {

bool IsAscii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }

const uint8_t* Unsigned(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

void AppendComposed(std::string& result, std::string_view valid) {
  uint8_t* composed = nullptr;
  const auto size =
      utf8proc_map(Unsigned(valid), std::ssize(valid), &composed,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<uint8_t, decltype(&std::free)> owner(composed, std::free);
  if (size < 0) throw std::bad_alloc();  // Valid text has no other way to fail.
  result.append(reinterpret_cast<const char*>(composed), size);
}

// Whether `text` starts with a character that cannot join the one before it. U+11A7 is listed
// because utf8proc 2.8 loses it after a Hangul syllable.
bool StartsAfresh(std::string_view text) { return IsAscii(text[0]) || text.starts_with("\u11A7"); }

void AppendNfc(std::string& result, std::string_view valid) {
  while (!valid.empty()) {
    size_t size = 1;
    while (size < valid.size() && !StartsAfresh(valid.substr(size))) ++size;
    if (size == 1) {
      result += valid[0];
    } else {
      AppendComposed(result, valid.substr(0, size));
    }
    valid.remove_prefix(size);
  }
}

}  // namespace

size_t CharacterSize(std::string_view text) {
  int32_t code_point = 0;
  return std::max<utf8proc_ssize_t>(utf8proc_iterate(Unsigned(text), std::ssize(text), &code_point),
                                    0);
}

size_t ValidPrefixSize(std::string_view text) {
  size_t size = 0;
  while (size < text.size()) {
    const size_t step = IsAscii(text[size]) ? 1 : CharacterSize(text.substr(size));
    if (step == 0) break;
    size += step;
  }
  return size;
}

void AppendCharacter(std::string& text, int32_t code_point) {
  std::array<uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code_point, bytes.data()));
}

std::string ToNfc(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  ForEachRun(
      text, [&](std::string_view valid) { AppendNfc(result, valid); },
      [&](std::string_view invalid) { result += invalid; });
  return result;
}

}  // namespace weft
