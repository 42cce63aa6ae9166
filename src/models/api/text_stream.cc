#include "src/models/api/text_stream.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "src/base/error.h"

namespace weft::models {
namespace {

bool Contains(std::span<const Token> tokens, Token token) {
  return std::ranges::find(tokens, token) != tokens.end();
}

weft_llm_piece End(StreamDecoder& decoder) {
  const std::string_view held = decoder.Finish();
  return {held.size(), held.data(), weft_llm_stop_end_token};
}

weft_llm_piece Continue(StreamDecoder& decoder, std::string_view bytes, bool is_last) {
  const std::string_view text = is_last ? decoder.Finish(bytes) : decoder.Push(bytes);
  return {text.size(), text.data(), decoder.stopped() ? weft_llm_stop_string : weft_llm_stop_none};
}

}  // namespace

weft_llm_piece ReadPlainToken(const Tokenizer& tokenizer, StreamDecoder& decoder, Token token,
                              bool is_last) {
  if (Contains(tokenizer.end_tokens(), token)) return End(decoder);
  return Continue(decoder, tokenizer.Bytes(token), is_last);
}

TextStream::TextStream(std::shared_ptr<const Tokenizer> tokenizer)
    : tokenizer_(std::move(tokenizer)) {}

TextStream::TextStream(std::shared_ptr<const Tokenizer> tokenizer, std::string_view chat_format,
                       std::optional<std::string> system_prompt)
    : tokenizer_(std::move(tokenizer)),
      chat_(std::in_place, *tokenizer_, chat_format, std::time(nullptr)),
      system_prompt_(std::move(system_prompt)) {
  SetStopStrings({});
}

void TextStream::SetStopStrings(std::vector<std::string> strings) {
  if (chat_)
    strings.insert(strings.end(), chat_->stop_strings().begin(), chat_->stop_strings().end());
  decoder_.SetStopStrings(strings);
  stop_strings_ = std::move(strings);
}

weft_llm_piece TextStream::Read(Token token, bool is_last) {
  if (!chat_) return ReadPlainToken(*tokenizer_, decoder_, token, is_last);
  if (awaits_answer_) StartAnswer();
  if (!reader_) Fail(weft_status_invalid_state, "the chat has no turn to answer: encode one first");
  answer_.push_back(token);
  if (Contains(chat_->end_tokens(), token)) return End(decoder_);
  return Continue(decoder_, reader_->Read(token), is_last);
}

std::span<const Token> TextStream::EncodeTurn(std::string_view text) {
  if (reader_) return Propose(chat().EncodeNextTurn(answer_, text));
  std::vector<ChatMessage> messages;
  if (system_prompt_) messages.push_back({Role::kSystem, *system_prompt_});
  messages.push_back({Role::kUser, text});
  return EncodeConversation(messages);
}

std::span<const Token> TextStream::EncodeConversation(std::span<const ChatMessage> messages) {
  return Propose(chat().Encode(messages));
}

const Chat& TextStream::chat() const {
  Require(chat_.has_value(), "the stream is not a chat");
  return *chat_;
}

std::span<const Token> TextStream::Propose(std::vector<Token> prompt) {
  prompt_ = std::move(prompt);
  awaits_answer_ = true;
  return prompt_;
}

void TextStream::StartAnswer() {
  decoder_ = {};
  decoder_.SetStopStrings(stop_strings_);
  reader_.emplace(*chat_);
  answer_.clear();
  awaits_answer_ = false;
}

}  // namespace weft::models
