// How each family of models spells a conversation.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace weft {

// Where the system message goes.
enum class SystemPlace : uint8_t {
  kOwnTurn,
  kOwnTurnAlways,  // Even if there is no message.
  kOwnTurnUnlessEmpty,
  kFirstUserTurn,
  kFirstUserTurnBeforeTrimming,
  kLastUserTurn,
};

// In a format's strings, the name of a control token stands for that token.
struct ChatFormat {
  struct Turn {
    std::string_view prefix;
    std::string_view suffix;
    bool trims = false;  // Whether the message loses the blank space at its ends.
  };

  const char* name;
  // A template that has all of these is of this format, unless an earlier format claims it.
  std::array<std::string_view, 3> signs;
  std::string_view begin;     // A control token that comes first if the vocabulary has it.
  const char* preamble = "";  // Goes through strftime.
  SystemPlace system_place = SystemPlace::kOwnTurn;
  Turn system;
  Turn user;
  Turn assistant;
  std::string_view cue;           // Asks for the answer.
  std::string_view answer_start;  // Follows the cue, and counts as the model's words.
  // The control token in the assistant's suffix. Without one, the suffix is a stop string.
  std::string_view end;
  bool drops_thoughts = false;  // Whether earlier answers lose everything through "</think>".
  bool has_channels = false;    // Whether an answer is a series of messages with headers.
};

std::span<const ChatFormat> ChatFormats();

}  // namespace weft
