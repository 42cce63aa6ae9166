// UTF-8 in text that may hold any bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

// The size of the valid character that `text` starts with, or 0.
size_t CharacterSize(std::string_view text);

// The size of the longest prefix that is valid UTF-8.
size_t ValidPrefixSize(std::string_view text);

void AppendCharacter(std::string& text, int32_t code_point);

// Without the blank space at both ends, as Python's strip sees it.
std::string_view TrimSpace(std::string_view text);

// Normalization form C. Invalid bytes stay as they are.
std::string ToNfc(std::string_view text);

// Cuts `text` into runs of valid UTF-8 and runs of other bytes, and passes them on in order.
void ForEachRun(std::string_view text, const auto& on_valid, const auto& on_invalid) {
  while (!text.empty()) {
    size_t size = ValidPrefixSize(text);
    if (size > 0) {
      on_valid(text.substr(0, size));
    } else {
      while (size < text.size() && CharacterSize(text.substr(size)) == 0) ++size;
      on_invalid(text.substr(0, size));
    }
    text.remove_prefix(size);
  }
}

}  // namespace weft
