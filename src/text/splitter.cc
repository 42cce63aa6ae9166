#include "src/text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"
#include "src/text/split_rules.h"
#include "src/text/unicode.h"

namespace weft {
namespace {

constexpr size_t kMaxPatterns = 16;  // Bounds the recursion.
constexpr size_t kMaxPatternBytes = 4096;
constexpr ptrdiff_t kMaxStepsPerByte = 1000;

using Patterns = std::span<const std::shared_ptr<const pcre2_code>>;

std::string ErrorText(int error) {
  std::array<PCRE2_UCHAR, 128> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

// The construct that `rest` starts with, if the two engines give it different meanings.
std::string_view FindForeignSyntax(std::string_view rest, bool in_class) {
  if (rest.starts_with("\\p{") || rest.starts_with("\\P{")) {
    // General categories have one or two letters. PCRE2 draws scripts more widely.
    const size_t close = rest.find('}');
    return close > 5 ? rest.substr(0, close + 1) : "";
  }
  if (rest.size() > 1 && rest[0] == '\\') {
    constexpr std::string_view kShared = R"(dDfnrsSt !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
    return kShared.find(rest[1]) == std::string_view::npos ? rest.substr(0, 2) : "";
  }
  constexpr auto kInClass = std::to_array<std::string_view>({"[", "&&"});
  constexpr auto kOutside = std::to_array<std::string_view>({"^", "$", "{,", "(?m", "(*"});
  for (const std::string_view syntax :
       in_class ? std::span<const std::string_view>(kInClass) : kOutside) {
    if (rest.starts_with(syntax)) return syntax;
  }
  // A count followed by a plus repeats in Oniguruma, and is possessive in PCRE2.
  const bool is_count_end = rest[0] == ',' || (rest[0] >= '0' && rest[0] <= '9');
  return is_count_end && rest.substr(1).starts_with("}+") ? "}+" : "";
}

std::string Translate(std::string_view pattern) {
  std::string translated;
  bool in_class = false;
  while (!pattern.empty()) {
    if (const std::string_view syntax = FindForeignSyntax(pattern, in_class); !syntax.empty()) {
      Fail(weft_status_unsupported_parameter, Quoted(syntax),
           " in a split pattern is not supported");
    }
    const std::string_view item = pattern.substr(0, pattern[0] == '\\' ? 2 : 1);
    pattern.remove_prefix(item.size());
    in_class = item == "[" || (in_class && item != "]");
    // PCRE2's own \s also matches U+180E.
    translated += item == "\\s" ? "\\p{White_Space}" : item == "\\S" ? "\\P{White_Space}" : item;
  }
  return translated;
}

// The patterns of the known families take linear time.
bool IsKnown(std::string_view pattern) {
  return pattern == kDigitPattern || pattern == kDigitsPattern || pattern == kMetaspacePattern ||
         std::ranges::count(SplitRules(), pattern, &SplitRule::pattern) > 0;
}

// Any other pattern may backtrack without end. PCRE2's own limit starts anew at every character, so
// such a pattern calls back before each of its items, and spends from a budget for the whole text.
struct Budget {
  static int Spend(pcre2_callout_block* call, void* context) {
    Budget& budget = *static_cast<Budget*>(context);
    const PCRE2_UCHAR* position = call->subject + call->current_position;
    budget.steps -= 1 + std::max<ptrdiff_t>(position - std::exchange(budget.position, position), 0);
    return budget.steps < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
  }

  ptrdiff_t steps;
  const PCRE2_UCHAR* position;
};

std::shared_ptr<const pcre2_code> Compile(std::string_view pattern) {
  RequireAtMost(pattern.size(), kMaxPatternBytes, "the size of a split pattern");
  const std::string translated = Translate(pattern);
  const uint32_t options = PCRE2_UTF | PCRE2_UCP | (IsKnown(pattern) ? 0 : PCRE2_AUTO_CALLOUT);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()),
                                   translated.size(), options, &error, &offset, nullptr);
  if (code == nullptr) {
    Fail(weft_status_file_invalid, "the split pattern ", Quoted(pattern),
         " is invalid: ", ErrorText(error));
  }
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // Where this fails, pcre2_match interprets.
  return {code, pcre2_code_free};
}

void SplitValid(std::string_view text, Patterns patterns, pcre2_match_data* match,
                pcre2_match_context* context, std::vector<std::string_view>& words) {
  if (text.empty()) return;
  if (patterns.empty()) {
    words.push_back(text);
    return;
  }
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match);
  for (size_t next = 0; next < text.size();) {
    const int result =
        pcre2_match(patterns[0].get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), next,
                    PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match, context);
    RequireValid(result != PCRE2_ERROR_MATCHLIMIT,
                 "the tokenizer's split pattern takes too many steps on this text");
    if (result < PCRE2_ERROR_NOMATCH) {
      Fail(weft_status_invalid_parameter, "cannot split the text into words: ", ErrorText(result));
    }
    const size_t begin = result == PCRE2_ERROR_NOMATCH ? text.size() : bounds[0];
    const size_t end = result == PCRE2_ERROR_NOMATCH ? text.size() : bounds[1];
    SplitValid(text.substr(next, begin - next), patterns.subspan(1), match, context, words);
    SplitValid(text.substr(begin, end - begin), patterns.subspan(1), match, context, words);
    next = end;
  }
}

}  // namespace

Splitter::Splitter(const std::vector<std::string>& patterns) {
  if (patterns.size() > kMaxPatterns) {
    Fail(weft_status_unsupported_parameter, "more than ", kMaxPatterns,
         " split patterns are not supported");
  }
  for (const std::string& pattern : patterns) patterns_.push_back(Compile(pattern));
}

std::vector<std::string_view> Splitter::Split(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!match || !context) throw std::bad_alloc();
  Budget budget = {kMaxStepsPerByte * (std::ssize(text) + 1),
                   reinterpret_cast<PCRE2_SPTR>(text.data())};
  pcre2_set_callout(context.get(), Budget::Spend, &budget);
  std::vector<std::string_view> words;
  ForEachRun(
      text,
      [&](std::string_view valid) {
        SplitValid(valid, patterns_, match.get(), context.get(), words);
      },
      [&](std::string_view invalid) { words.push_back(invalid); });
  return words;
}

}  // namespace weft
