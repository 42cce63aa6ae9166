// The families of byte-level BPE. GGUF holds no split rule, only the name of one of these.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Patterns are in the syntax of tokenizer.json.
constexpr std::string_view kDigitPattern = R"(\p{N})";
constexpr std::string_view kDigitsPattern = R"(\p{N}+)";
constexpr std::string_view kMetaspacePattern = " [^ ]*";
constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

struct SplitRule {
  std::vector<std::string> Patterns() const;

  std::array<std::string_view, 4> names;  // The first is the usual one.
  std::string_view pattern;
  bool isolates_digits = false;
  bool keeps_whole_words = false;
  // Unless the file says otherwise:
  bool wants_begin = false;
  bool nfc = false;
};

std::span<const SplitRule> SplitRules();

}  // namespace weft
