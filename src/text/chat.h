// Turns a conversation into tokens. What people write stays text: it never becomes a control token.
#pragma once

#include <cstdint>
#include <ctime>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/text/token.h"
#include "src/text/tokenizer.h"
#include "src/text/trie.h"

namespace weft {

struct ChatFormat;

enum class Role : uint8_t { kSystem, kUser, kAssistant };

struct ChatMessage {
  Role role;
  std::string_view text;
};

// The names are terminated strings that live for ever.
std::span<const char* const> ChatFormatNames();

// Immutable, so any number of threads and conversations may share one.
class Chat {
 public:
  // An empty `format` asks for the one that the model's template shows. Fails, listing the choices,
  // if the name or the template is unknown, and fails if the vocabulary lacks the format's control
  // tokens. Some formats state the local date of `now`. `tokenizer` must outlive the object.
  Chat(const Tokenizer& tokenizer, std::string_view format, std::time_t now);

  // One of ChatFormatNames().
  const char* format_name() const;

  // What the family's template makes of `messages`, up to the start of the answer. After an
  // optional system message, user and assistant alternate; the first and last turn are the user's.
  std::vector<Token> Encode(std::span<const ChatMessage> messages) const;

  // What to append to a sequence for the user's next turn. `answer` is every token sampled since
  // the last prompt, an end token too. Its last token is not yet in the sequence, and the result
  // starts with it where it belongs there. The answer may have been cut short, or be empty.
  std::vector<Token> EncodeNextTurn(std::span<const Token> answer, std::string_view text) const;

  // An answer ends at one of these tokens, or at one of the strings.
  std::span<const Token> end_tokens() const { return tokenizer_.end_tokens(); }
  std::span<const std::string> stop_strings() const { return stop_strings_; }

 private:
  friend class AnswerReader;
  class Writer;

  std::string RestThroughStopString(std::span<const Token> answer) const;

  const Tokenizer& tokenizer_;
  const ChatFormat& format_;
  std::string preamble_;
  std::string default_system_;  // Stands in for a missing system message.
  Trie controls_;
  std::vector<std::string> stop_strings_;
};

// Takes the place of Tokenizer::Bytes for the tokens of one answer. It drops the space that a
// format puts first, and shows gpt-oss's channels as other models write them: <think>, then
// </think>.
class AnswerReader {
 public:
  explicit AnswerReader(const Chat& chat);

  // The result is valid until the next call.
  std::string_view Read(Token token);

 private:
  std::string_view ReadChannels(Token token);

  const Chat* chat_;
  std::string text_;  // The first result, or the header being read.
  bool in_header_;
  bool in_thought_ = false;
  bool is_first_ = true;
};

}  // namespace weft
