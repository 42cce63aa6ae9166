#include "src/text/chat_template.h"

#include <algorithm>
#include <utility>

namespace weft {
namespace {

std::string_view Take(std::string_view& source, size_t size) {
  const std::string_view taken = source.substr(0, size);
  source.remove_prefix(taken.size());
  return taken;
}

// Jinja reads CRLF and CR as LF.
std::string WithoutReturns(std::string_view text) {
  std::string result;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (!text.starts_with("\r\n")) result += text[0] == '\r' ? '\n' : text[0];
  }
  return result;
}

// Consumes a string in quotes, and returns its value.
std::string TakeString(std::string_view& source) {
  const std::string_view quote = Take(source, 1);
  std::string value;
  for (std::string_view next = Take(source, 1); !next.empty() && next != quote;
       next = Take(source, 1)) {
    if (next == "\\") {
      next = Take(source, 1);
      next = next == "n" ? "\n" : next == "t" ? "\t" : next;
    }
    value += next;
  }
  return value;
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source) {
  const std::string text = WithoutReturns(source);
  std::string outside;
  for (std::string_view rest = text; !rest.empty();) {
    if (rest.starts_with("{#")) {
      Take(rest, rest.find("#}"));
      Take(rest, 2);
    } else if (rest.starts_with("{{") || rest.starts_with("{%")) {
      parts_.push_back({std::move(outside), true});
      outside.clear();
      ReadCode(rest, Take(rest, 2) == "{{" ? "}}" : "%}");
    } else {
      outside += Take(rest, 1);
    }
  }
  parts_.push_back({std::move(outside), true});
}

void ChatTemplate::ReadCode(std::string_view& source, std::string_view closer) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz_";
  while (!source.empty() && !source.starts_with(closer)) {
    if (source[0] == '\'' || source[0] == '"') {
      parts_.push_back({TakeString(source), true});
    } else if (const auto word =
                   Take(source, std::max<size_t>(source.find_first_not_of(kLetters), 1));
               word != " " && word != "\n") {
      parts_.push_back({std::string(word), false});
    }
  }
  Take(source, 2);
}

bool ChatTemplate::ShowsSignsOf(const ChatFormat& format) const {
  return std::ranges::all_of(format.signs, [&](std::string_view sign) {
    return std::ranges::any_of(
        parts_, [&](const Part& part) { return part.text.find(sign) != std::string::npos; });
  });
}

std::string ChatTemplate::FindDefaultSystem(const ChatFormat& format,
                                            std::string_view today) const {
  const ChatFormat::Turn& turn = format.system;
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (HasCode(i, "default_system_message") && HasCode(i + 1, "=")) {
      return EvaluateSum(i + 2, today);
    }
    // Or one string is a whole system turn.
    const std::string& text = parts_[i].text;
    const size_t frame = turn.prefix.size() + turn.suffix.size();
    if (!turn.prefix.empty() && text.size() > frame && text.starts_with(turn.prefix) &&
        text.ends_with(turn.suffix)) {
      return text.substr(turn.prefix.size(), text.size() - frame);
    }
  }
  return "";
}

// Empty if the sum has a term other than strings and today's date.
std::string ChatTemplate::EvaluateSum(size_t first, std::string_view today) const {
  std::string sum;
  for (size_t i = first; i < parts_.size(); i += 2) {
    if (!parts_[i].is_literal && !HasCode(i, "today")) break;
    sum += parts_[i].is_literal ? parts_[i].text : today;
    if (!HasCode(i + 1, "+")) return sum;
  }
  return "";
}

bool ChatTemplate::HasCode(size_t index, std::string_view code) const {
  return index < parts_.size() && !parts_[index].is_literal && parts_[index].text == code;
}

}  // namespace weft
