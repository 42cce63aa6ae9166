// The text side of one sequence: sampled tokens become text, and a chat's turns become prompts.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/text/chat.h"
#include "src/text/stream_decoder.h"
#include "src/text/tokenizer.h"
#include "weft_llm.h"

namespace weft::models {

// As weft_llm_read_token, outside a chat.
weft_llm_piece ReadPlainToken(const Tokenizer& tokenizer, StreamDecoder& decoder, Token token,
                              bool is_last);

// The methods are those of weft_llm.h.
class TextStream {
 public:
  explicit TextStream(std::shared_ptr<const Tokenizer> tokenizer);
  TextStream(std::shared_ptr<const Tokenizer> tokenizer, std::string_view chat_format,
             std::optional<std::string> system_prompt);
  TextStream(const TextStream&) = delete;
  TextStream& operator=(const TextStream&) = delete;

  const Tokenizer& tokenizer() const { return *tokenizer_; }

  void SetStopStrings(std::vector<std::string> strings);
  weft_llm_piece Read(Token token, bool is_last);

  std::span<const Token> EncodeTurn(std::string_view text);
  std::span<const Token> EncodeConversation(std::span<const ChatMessage> messages);

 private:
  const Chat& chat() const;
  std::span<const Token> Propose(std::vector<Token> prompt);
  void StartAnswer();

  std::shared_ptr<const Tokenizer> tokenizer_;
  std::vector<std::string> stop_strings_;
  StreamDecoder decoder_;

  std::optional<Chat> chat_;
  std::optional<std::string> system_prompt_;
  std::vector<Token> prompt_;
  bool awaits_answer_ = false;  // Whether no token has been read since `prompt_` was encoded.
  std::optional<AnswerReader> reader_;  // Empty before the first answer.
  std::vector<Token> answer_;
};

}  // namespace weft::models
