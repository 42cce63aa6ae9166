#include "src/text/chat.h"

#include <algorithm>
#include <iomanip>
#include <locale>
#include <optional>
#include <sstream>
#include <utility>

#include "src/base/error.h"
#include "src/files/printable.h"
#include "src/text/chat_format.h"
#include "src/text/chat_template.h"
#include "src/text/unicode.h"

namespace weft {
namespace {

std::string ListChoices() {
  std::string list;
  for (const char* name : ChatFormatNames()) list += Concat(list.empty() ? "" : ", ", name);
  return list;
}

const ChatFormat& FindFormat(std::string_view name, std::string_view source) {
  // Some files hold a format's name in place of a template.
  for (const ChatFormat& format : ChatFormats()) {
    if (format.name == (name.empty() ? source : name)) return format;
  }
  Require(name.empty(), "the chat format ", Quoted(name), " is none of ", ListChoices());
  const ChatTemplate chat_template(source);
  for (const ChatFormat& format : ChatFormats()) {
    if (chat_template.ShowsSignsOf(format)) return format;
  }
  Fail(weft_status_unsupported_parameter,
       source.empty() ? "the model has no chat template" : "the model's chat template is unknown",
       "; name a chat format: ", ListChoices());
}

// Templates have English names of months, whatever the process's locale.
std::string WithDate(const char* text, std::time_t now) {
  std::tm date = {};
  Require(localtime_r(&now, &date) != nullptr, "the time ", now, " is out of range");
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  stream << std::put_time(&date, text);
  return stream.str();
}

void CheckOrder(std::span<const ChatMessage> turns) {
  for (size_t i = 0; i < turns.size(); ++i) {
    Require(turns[i].role == (i % 2 == 0 ? Role::kUser : Role::kAssistant),
            "after an optional system message, turns must alternate between user and assistant");
  }
  Require(turns.size() % 2 == 1, "a conversation must end with the user's turn");
}

std::string_view Trimmed(const ChatFormat::Turn& turn, std::string_view text) {
  return turn.trims ? TrimSpace(text) : text;
}

std::string_view WithoutThoughts(std::string_view answer) {
  constexpr std::string_view kEnd = "</think>";
  const size_t end = answer.rfind(kEnd);
  if (end == std::string_view::npos) return answer;
  return answer.substr(std::min(answer.find_first_not_of('\n', end + kEnd.size()), answer.size()));
}

// The system message as a turn of its own, if the format gives it one.
std::optional<std::string_view> OwnTurn(SystemPlace place, std::optional<std::string_view> system) {
  if (place == SystemPlace::kOwnTurnAlways) return system.value_or("");
  const bool has_turn =
      place == SystemPlace::kOwnTurn || (place == SystemPlace::kOwnTurnUnlessEmpty && system != "");
  return has_turn ? system : std::nullopt;
}

bool SharesTurn(SystemPlace place, size_t index, size_t count) {
  if (place == SystemPlace::kLastUserTurn) return index + 1 == count;
  return index == 0 && (place == SystemPlace::kFirstUserTurn ||
                        place == SystemPlace::kFirstUserTurnBeforeTrimming);
}

}  // namespace

// Text is tokenized in whole passages between control tokens, as a rendered template would be.
class Chat::Writer {
 public:
  Writer(const Chat& chat, std::vector<Token> tokens) : chat_(chat), tokens_(std::move(tokens)) {}

  void AddText(std::string_view text) { passage_ += text; }

  void AddMarkup(std::string_view markup) {
    while (!markup.empty()) {
      const Trie::Match control = chat_.controls_.FindLongestPrefix(markup);
      if (control.size == 0) {
        passage_ += markup[0];
      } else {
        EndPassage();
        tokens_.push_back(control.token);
      }
      markup.remove_prefix(std::max<size_t>(control.size, 1));
    }
  }

  void AddTurn(const ChatFormat::Turn& turn, std::string_view text) {
    AddMarkup(turn.prefix);
    AddText(Trimmed(turn, text));
    AddMarkup(turn.suffix);
  }

  void AddUserTurnWithSystem(std::string_view system, std::string_view text) {
    const ChatFormat& format = chat_.format_;
    const std::string head = Concat(format.system.prefix, system, format.system.suffix);
    if (format.system_place == SystemPlace::kFirstUserTurnBeforeTrimming) {
      AddTurn(format.user, Concat(head, text));
    } else {
      AddTurn({format.user.prefix, format.user.suffix}, Concat(head, Trimmed(format.user, text)));
    }
  }

  std::vector<Token> AskForAnswer() {
    AddMarkup(chat_.format_.cue);
    AddMarkup(chat_.format_.answer_start);
    EndPassage();
    return std::move(tokens_);
  }

 private:
  void EndPassage() {
    chat_.tokenizer_.Append(passage_, {.shares_leading_space = true}, tokens_);
    passage_.clear();
  }

  const Chat& chat_;
  std::vector<Token> tokens_;
  std::string passage_;
};

std::span<const char* const> ChatFormatNames() {
  static const std::vector<const char*> names = [] {
    std::vector<const char*> list;
    for (const ChatFormat& format : ChatFormats()) list.push_back(format.name);
    std::ranges::sort(list, std::less<std::string_view>());
    return list;
  }();
  return names;
}

Chat::Chat(const Tokenizer& tokenizer, std::string_view format, std::time_t now)
    : tokenizer_(tokenizer),
      format_(FindFormat(format, tokenizer.conventions().chat_template)),
      preamble_(WithDate(format_.preamble, now)),
      default_system_(ChatTemplate(tokenizer.conventions().chat_template)
                          .FindDefaultSystem(format_, WithDate("%Y-%m-%d", now))),
      controls_(ListEntries(tokenizer.vocabulary(), TokenKind::kControl)) {
  if (format_.end.empty()) {
    stop_strings_.emplace_back(format_.assistant.suffix);
  } else if (!tokenizer.vocabulary().FindControl(format_.end)) {
    Fail(weft_status_unsupported_parameter, "the chat format ", format_.name,
         " needs the control token ", format_.end, ", which the model's vocabulary lacks");
  }
}

const char* Chat::format_name() const { return format_.name; }

std::vector<Token> Chat::Encode(std::span<const ChatMessage> messages) const {
  std::optional<std::string_view> system;
  if (!messages.empty() && messages[0].role == Role::kSystem) {
    system = messages[0].text;
    messages = messages.subspan(1);
  }
  // That one is the template's own text, so it may spell control tokens.
  const bool is_default = !system && !default_system_.empty();
  if (is_default) system = default_system_;
  CheckOrder(messages);
  std::optional<Token> begin = tokenizer_.begin_token();
  if (!begin) begin = tokenizer_.vocabulary().FindControl(format_.begin);
  Writer writer(*this, begin ? std::vector{*begin} : std::vector<Token>());
  writer.AddMarkup(preamble_);
  if (const auto text = OwnTurn(format_.system_place, system); text && is_default) {
    writer.AddMarkup(Concat(format_.system.prefix, *text, format_.system.suffix));
  } else if (text) {
    writer.AddTurn(format_.system, *text);
  }
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::string_view text = messages[i].text;
    if (messages[i].role == Role::kAssistant) {
      writer.AddTurn(format_.assistant, format_.drops_thoughts ? WithoutThoughts(text) : text);
    } else if (system && SharesTurn(format_.system_place, i, messages.size())) {
      writer.AddUserTurnWithSystem(*system, text);
    } else {
      writer.AddTurn(format_.user, text);
    }
  }
  std::vector<Token> tokens = writer.AskForAnswer();
  // The first turn may have spelled the begin token itself.
  if (tokens.size() > 1 && tokens[1] == begin) tokens.erase(tokens.begin());
  return tokens;
}

std::vector<Token> Chat::EncodeNextTurn(std::span<const Token> answer,
                                        std::string_view text) const {
  const Token last = answer.empty() ? kNoToken : answer.back();
  const bool is_cut_short = last != kNoToken && std::ranges::count(end_tokens(), last) == 0;
  const std::string_view suffix = format_.assistant.suffix;
  const bool keeps_last = is_cut_short && !format_.end.empty() &&
                          last != tokenizer_.vocabulary().FindControl(format_.end);
  Writer writer(*this, keeps_last ? std::vector{last} : std::vector<Token>());
  if (format_.end.empty()) {
    writer.AddText(RestThroughStopString(answer));
  } else {
    writer.AddMarkup(suffix.substr(suffix.find(format_.end)));
  }
  writer.AddTurn(format_.user, text);
  return writer.AskForAnswer();
}

// The stop string may have begun in the sequence, and the last token may run past it.
std::string Chat::RestThroughStopString(std::span<const Token> answer) const {
  const std::string& stop = stop_strings_[0];
  std::string text;
  size_t evaluated = 0;
  for (const Token token : answer) {
    evaluated = text.size();
    text += tokenizer_.Bytes(token);
  }
  text += stop;
  text.resize(text.find(stop, evaluated - std::min(evaluated, stop.size())) + stop.size());
  return text.substr(evaluated);
}

AnswerReader::AnswerReader(const Chat& chat)
    : chat_(&chat), in_header_(chat.format_.has_channels) {}

std::string_view AnswerReader::Read(Token token) {
  const ChatFormat& format = chat_->format_;
  if (format.has_channels) return ReadChannels(token);
  std::string_view bytes = chat_->tokenizer_.Bytes(token);
  if (!std::exchange(is_first_, false)) return bytes;
  if (!format.answer_start.empty()) return text_ = Concat(format.answer_start, bytes);
  if (!format.cue.ends_with('\n') && bytes.starts_with(' ')) bytes.remove_prefix(1);
  return bytes;
}

std::string_view AnswerReader::ReadChannels(Token token) {
  const std::string_view control = chat_->tokenizer_.vocabulary().ControlName(token);
  if (control == "<|message|>") {
    in_header_ = false;
    const bool is_thought = std::exchange(text_, "").find("analysis") != std::string::npos;
    if (std::exchange(in_thought_, is_thought) == is_thought) return "";
    return is_thought ? "<think>\n" : "\n</think>\n\n";
  }
  if (control == "<|end|>" || control == "<|start|>") in_header_ = true;
  if (!in_header_) return chat_->tokenizer_.Bytes(token);
  text_ += chat_->tokenizer_.Bytes(token);
  return "";
}

}  // namespace weft
