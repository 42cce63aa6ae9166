// weft_llm.h: streams and chats.

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "src/base/error.h"
#include "src/models/api/handles.h"
#include "weft_llm.h"

namespace weft::models {
namespace {

Role RoleOf(weft_llm_role role) {
  if (role == weft_llm_role_user) return Role::kUser;
  if (role == weft_llm_role_assistant) return Role::kAssistant;
  Require(role == weft_llm_role_system, "unknown role");
  return Role::kSystem;
}

weft_status GivePrompt(size_t* num_tokens_out, const int32_t** tokens_out, const auto& encode) {
  return Guard([&] {
    size_t& count = Deref(num_tokens_out, "num_tokens_out");
    const int32_t*& tokens = Deref(tokens_out, "tokens_out");
    const std::span<const Token> prompt = encode();
    count = prompt.size();
    tokens = prompt.data();
  });
}

}  // namespace
}  // namespace weft::models

namespace models = weft::models;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_create_stream(weft_llm_tokenizer_t tokenizer, weft_llm_stream_t* stream_out) {
  return Guard([&] {
    weft_llm_stream_t& out = Deref(stream_out, "stream_out");
    out = new weft_llm_stream{models::TextStream(Deref(tokenizer, "tokenizer").tokenizer)};
  });
}

weft_status weft_llm_create_chat(weft_llm_tokenizer_t tokenizer, const char* format,
                                 const char* system_prompt, weft_llm_stream_t* chat_out) {
  return Guard([&] {
    weft_llm_stream_t& out = Deref(chat_out, "chat_out");
    std::optional<std::string> system;
    if (system_prompt != nullptr) system = system_prompt;
    out =
        new weft_llm_stream{models::TextStream(Deref(tokenizer, "tokenizer").tokenizer,
                                               format != nullptr ? format : "", std::move(system))};
  });
}

weft_status weft_llm_delete_stream(weft_llm_stream_t stream) {
  delete stream;
  return weft_status_success;
}

const char* weft_llm_get_chat_format(size_t index) {
  const std::span<const char* const> names = weft::ChatFormatNames();
  return index < names.size() ? names[index] : nullptr;
}

weft_status weft_llm_set_stop_strings(weft_llm_stream_t stream, size_t num_strings,
                                      const char* const* strings) {
  return Guard([&] {
    std::vector<std::string> copies;
    for (const char* string : models::CheckedSpan(strings, num_strings, "strings")) {
      copies.emplace_back(&Deref(string, "a stop string"));
    }
    Deref(stream, "stream").stream.SetStopStrings(std::move(copies));
  });
}

weft_status weft_llm_read_token(weft_llm_stream_t stream, int32_t token, int is_last,
                                weft_llm_piece* piece_out) {
  return Guard([&] {
    weft_llm_piece& out = Deref(piece_out, "piece_out");
    out = Deref(stream, "stream").stream.Read(token, is_last != 0);
  });
}

weft_status weft_llm_encode_turn(weft_llm_stream_t chat, size_t text_size, const char* text,
                                 size_t* num_tokens_out, const int32_t** tokens_out) {
  return models::GivePrompt(num_tokens_out, tokens_out, [&] {
    return Deref(chat, "chat").stream.EncodeTurn(models::CheckedText(text, text_size));
  });
}

weft_status weft_llm_encode_conversation(weft_llm_stream_t chat, size_t num_messages,
                                         const weft_llm_message* messages, size_t* num_tokens_out,
                                         const int32_t** tokens_out) {
  return models::GivePrompt(num_tokens_out, tokens_out, [&] {
    std::vector<weft::ChatMessage> converted;
    for (const weft_llm_message& message :
         models::CheckedSpan(messages, num_messages, "messages")) {
      converted.push_back(
          {models::RoleOf(message.role), models::CheckedText(message.text, message.text_size)});
    }
    return Deref(chat, "chat").stream.EncodeConversation(converted);
  });
}
