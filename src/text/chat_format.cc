#include "src/text/chat_format.h"

namespace weft {
namespace {

using Signs = decltype(ChatFormat::signs);
using Turn = ChatFormat::Turn;

constexpr ChatFormat kLlama2 = {
    .name = "llama2",
    .signs = {"<<SYS>>", "[/INST]"},
    .system_place = SystemPlace::kFirstUserTurnBeforeTrimming,
    .system = {"<<SYS>>\n", "\n<</SYS>>\n\n"},
    .user = {"<s>[INST] ", " [/INST]", true},
    .assistant = {" ", " </s>", true},
    .end = "</s>",
};

// From 3.1 on, the system turn is always there, and `preamble` opens it.
constexpr ChatFormat Llama3(const char* name, Signs signs, const char* preamble = "") {
  const bool is_dated = *preamble != '\0';
  constexpr std::string_view kSystem = "<|start_header_id|>system<|end_header_id|>\n\n";
  constexpr std::string_view kAssistant = "<|start_header_id|>assistant<|end_header_id|>\n\n";
  return {.name = name,
          .signs = signs,
          .begin = "<|begin_of_text|>",
          .preamble = preamble,
          .system_place = is_dated ? SystemPlace::kOwnTurnAlways : SystemPlace::kOwnTurn,
          .system = {is_dated ? "" : kSystem, "<|eot_id|>", true},
          .user = {"<|start_header_id|>user<|end_header_id|>\n\n", "<|eot_id|>", true},
          .assistant = {kAssistant, "<|eot_id|>", true},
          .cue = kAssistant,
          .end = "<|eot_id|>"};
}

constexpr ChatFormat Mistral(const char* name, Signs signs, SystemPlace system_place, Turn user,
                             Turn assistant, Turn system = {"", "\n\n"}) {
  return {.name = name,
          .signs = signs,
          .begin = "<s>",
          .system_place = system_place,
          .system = system,
          .user = user,
          .assistant = assistant,
          .end = "</s>"};
}

constexpr ChatFormat ChatMl(const char* name, std::string_view sign, bool drops_thoughts,
                            std::string_view answer_start = "") {
  constexpr std::string_view kAssistant = "<|im_start|>assistant\n";
  return {.name = name,
          .signs = {kAssistant, "<|im_end|>", sign},
          .system = {"<|im_start|>system\n", "<|im_end|>\n"},
          .user = {"<|im_start|>user\n", "<|im_end|>\n"},
          .assistant = {kAssistant, "<|im_end|>\n"},
          .cue = kAssistant,
          .answer_start = answer_start,
          .end = "<|im_end|>",
          .drops_thoughts = drops_thoughts};
}

constexpr ChatFormat kGemma = {
    .name = "gemma",
    .signs = {"<start_of_turn>model\n", "<end_of_turn>"},
    .begin = "<bos>",
    .system_place = SystemPlace::kFirstUserTurn,
    .system = {"", "\n\n"},
    .user = {"<start_of_turn>user\n", "<end_of_turn>\n", true},
    .assistant = {"<start_of_turn>model\n", "<end_of_turn>\n", true},
    .cue = "<start_of_turn>model\n",
    .end = "<end_of_turn>",
};

constexpr ChatFormat kHarmony = {
    .name = "gpt-oss",
    .signs = {"<|start|>assistant", "<|channel|>final", "You are ChatGPT"},
    .preamble =
        "<|start|>system<|message|>You are ChatGPT, a large language model trained by OpenAI.\n"
        "Knowledge cutoff: 2024-06\nCurrent date: %Y-%m-%d\n\nReasoning: medium\n\n"
        "# Valid channels: analysis, commentary, final. "
        "Channel must be included for every message.<|end|>",
    .system_place = SystemPlace::kOwnTurnUnlessEmpty,
    .system = {"<|start|>developer<|message|># Instructions\n\n", "\n\n<|end|>"},
    .user = {"<|start|>user<|message|>", "<|end|>"},
    .assistant = {"<|start|>assistant<|channel|>final<|message|>", "<|end|>"},
    .cue = "<|start|>assistant",
    .end = "<|end|>",
    .drops_thoughts = true,
    .has_channels = true,
};

constexpr ChatFormat kRwkvG1 = {
    .name = "rwkv-g1",
    .signs = {"System: ", "User: ", "Assistant: <think"},
    .begin = "<s>",
    .system = {"System: ", "\n\n"},
    .user = {"User: ", "\n\n"},
    .assistant = {"Assistant: ", "\n\n"},
    .cue = "Assistant: ",
    .answer_start = "<think",
};

constexpr ChatFormat kRwkvWorld = {
    .name = "rwkv-world",
    .signs = {"System: ", "User: ", "Assistant:"},
    .begin = "<s>",
    .system_place = SystemPlace::kOwnTurnUnlessEmpty,
    .system = {"System: ", "\n\n"},
    .user = {"User: ", "\n\n", true},
    .assistant = {"Assistant: ", "\n\n", true},
    .cue = "Assistant:",
    .drops_thoughts = true,
};

constexpr auto kFormats = std::to_array<ChatFormat>({
    ChatMl("qwen3-thinking", "assistant\n<think>\n", true, "<think>\n"),
    ChatMl("qwen3", "</think>", true),
    ChatMl("chatml", "", false),
    kGemma,
    kHarmony,
    Llama3("llama3.2", {"<|eot_id|>", "Cutting Knowledge Date", "strftime_now"},
           "<|start_header_id|>system<|end_header_id|>\n\n"
           "Cutting Knowledge Date: December 2023\nToday Date: %d %b %Y\n\n"),
    Llama3("llama3.1", {"<|eot_id|>", "Cutting Knowledge Date"},
           "<|start_header_id|>system<|end_header_id|>\n\n"
           "Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n"),
    Llama3("llama3", {"<|eot_id|>", "<|start_header_id|>"}),
    kLlama2,
    Mistral("mistral-v7", {"[SYSTEM_PROMPT] ", "[INST] "}, SystemPlace::kOwnTurn,
            {"[INST] ", "[/INST]"}, {" ", "</s>"}, {"[SYSTEM_PROMPT] ", "[/SYSTEM_PROMPT]"}),
    Mistral("mistral-v7-tekken", {"[SYSTEM_PROMPT]", "[INST]"}, SystemPlace::kOwnTurn,
            {"[INST]", "[/INST]"}, {"", "</s>"}, {"[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"}),
    Mistral("mistral-v1", {" [INST] ", " [/INST]"}, SystemPlace::kFirstUserTurn,
            {" [INST] ", " [/INST]"}, {" ", "</s>"}),
    Mistral("mistral-v0", {"[INST] ", " [/INST]"}, SystemPlace::kFirstUserTurn,
            {"[INST] ", " [/INST]"}, {"", "</s>"}),
    Mistral("mistral-v3", {"[INST] ", "[/INST]"}, SystemPlace::kLastUserTurn,
            {"[INST] ", "[/INST]"}, {" ", "</s>", true}),
    Mistral("mistral-v3-tekken", {"[INST]", "[/INST]"}, SystemPlace::kLastUserTurn,
            {"[INST]", "[/INST]"}, {"", "</s>"}),
    kRwkvG1,
    kRwkvWorld,
});

}  // namespace

std::span<const ChatFormat> ChatFormats() { return kFormats; }

}  // namespace weft
