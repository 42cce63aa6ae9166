#include "src/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace weft {
namespace {

bool IsAscii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }

const uint8_t* Unsigned(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

constexpr auto kNfc = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

int CombiningClass(int32_t code_point) {
  return utf8proc_get_property(code_point)->combining_class;
}

std::vector<int32_t> Decompose(std::string_view valid) {
  std::vector<int32_t> code_points;
  code_points.reserve(valid.size());
  while (!valid.empty()) {
    int32_t code_point = 0;
    valid.remove_prefix(utf8proc_iterate(Unsigned(valid), std::ssize(valid), &code_point));
    std::array<int32_t, 4> parts{};  // No canonical decomposition is longer.
    const auto count =
        utf8proc_decompose_char(code_point, parts.data(), parts.size(), kNfc, nullptr);
    code_points.insert(code_points.end(), parts.begin(), parts.begin() + count);
  }
  return code_points;
}

// utf8proc_map takes these steps too, but needs quadratic time to order a run of marks.
void AppendComposed(std::string& result, std::string_view valid) {
  std::vector<int32_t> code_points = Decompose(valid);
  for (auto next = code_points.begin(); next != code_points.end();) {
    const auto marks = std::find_if(next, code_points.end(), CombiningClass);
    next = std::find_if_not(marks, code_points.end(), CombiningClass);
    std::ranges::stable_sort(marks, next, {}, CombiningClass);
  }
  code_points.resize(utf8proc_normalize_utf32(code_points.data(), std::ssize(code_points), kNfc));
  for (const int32_t code_point : code_points) AppendCharacter(result, code_point);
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

// Whether all of `text` is one blank character.
bool IsSpace(std::string_view text) {
  int32_t code_point = 0;
  if (utf8proc_iterate(Unsigned(text), std::ssize(text), &code_point) != std::ssize(text))
    return false;
  const utf8proc_property_t& property = *utf8proc_get_property(code_point);
  return property.category == UTF8PROC_CATEGORY_ZS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_S;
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

std::string_view TrimSpace(std::string_view text) {
  constexpr size_t kLongest = 3;  // Of the blank characters.
  for (size_t size = 1; size <= std::min(kLongest, text.size());) {
    if (IsSpace(text.substr(0, size))) {
      text.remove_prefix(std::exchange(size, 1));
    } else if (IsSpace(text.substr(text.size() - size))) {
      text.remove_suffix(std::exchange(size, 1));
    } else {
      ++size;
    }
  }
  return text;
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
