// weft chat: a conversation, in which each turn costs only its own tokens.

#include <csignal>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "cli/commands.h"
#include "cli/generator.h"
#include "cli/interruption.h"
#include "cli/io.h"
#include "cli/line_reader.h"
#include "cli/loaded_model.h"
#include "cli/terminal/print.h"

namespace weft::cli {
namespace {

constexpr const char* kKeys =
    "Ctrl-C stops an answer, \\ continues a line, /reset starts over, Ctrl-D leaves.\n\n";

OwnedStream CreateChat(const LoadedModel& model, const ChatFlags& flags) {
  weft_llm_tokenizer_t tokenizer = model.Tokenizer();
  const auto create = [&] {
    return CreateOwned<OwnedStream>(weft_llm_create_chat, tokenizer, flags.format.c_str(),
                                    flags.system ? flags.system->c_str() : nullptr);
  };
  return WithContext(create, "--chat-format");
}

class Conversation {
 public:
  Conversation(const LoadedModel& model, const ChatFlags& flags, bool in_terminal)
      : model_(model),
        flags_(flags),
        in_terminal_(in_terminal),
        generator_(model, flags.generation, CreateChat(model, flags)) {}

  void Answer(const std::string& turn) {
    size_t count = 0;
    const int32_t* tokens = nullptr;
    ThrowIfFailed(
        weft_llm_encode_turn(generator_.stream(), turn.size(), turn.data(), &count, &tokens));
    const size_t length = Length();
    const size_t limit = model_.info().context_limit;
    if (limit != 0 && length + count >= limit) return RefuseTurn(length, count);

    ThrowIfFailed(weft_llm_checkpoint_sequence(generator_.sequence()));
    const Generated answer = GenerateUntilInterrupted({tokens, count});
    Finish(answer);
    if (answer.tokens == 0) {
      ThrowIfFailed(weft_llm_rewind_sequence(model_.get(), generator_.sequence(), length));
      Note("the turn was stopped before its answer, and is left out");
    }
    // Otherwise Ctrl-C could not end a long list of turns.
    const bool stopped = !answer.stop;
    if (std::exchange(was_stopped_, stopped) && stopped && !in_terminal_) std::raise(SIGINT);
  }

 private:
  size_t Length() const {
    weft_llm_sequence_info info{};
    ThrowIfFailed(weft_llm_get_sequence_info(generator_.sequence(), &info));
    return info.length;
  }

  // Later turns from a pipe would follow a conversation with a gap.
  void RefuseTurn(size_t length, size_t count) const {
    const std::string cause =
        Concat("the context is full: the conversation holds ", length, " of the model's ",
               model_.info().context_limit, " tokens, and this turn needs ", count);
    if (!in_terminal_) Fail(weft_status_invalid_parameter, cause);
    Note(cause + "; /reset starts a new conversation");
  }

  Generated GenerateUntilInterrupted(std::span<const int32_t> prompt) {
    const Interruption interruption(model_.get());
    return generator_.Generate(prompt);
  }

  void Finish(const Generated& answer) const {
    if (answer.in_line || !answer.stop || !in_terminal_) std::putchar('\n');
    FlushOutput();
    if (flags_.figures && answer.tokens != 0) generator_.PrintFigures(answer);
    if (answer.stop == weft_llm_stop_max_tokens) {
      Note(Concat("the answer was cut at --max-tokens ", answer.tokens));
    } else if (answer.stop == weft_llm_stop_context_limit) {
      Note(Concat("the answer was cut: the context is full at ", model_.info().context_limit,
                  " tokens"));
    }
    if (in_terminal_) std::fputc('\n', stderr);
  }

  const LoadedModel& model_;
  const ChatFlags& flags_;
  bool in_terminal_;
  Generator generator_;
  bool was_stopped_ = false;
};

}  // namespace

void Chat(const ModelFlags& model, const ChatFlags& flags) {
  Validate(flags.generation);
  const LoadedModel loaded(model, LoadedModel::Use::kText);
  LineReader reader;
  std::optional<Conversation> conversation(std::in_place, loaded, flags, reader.is_terminal());
  if (reader.is_terminal()) std::fputs(kKeys, stderr);
  while (const std::optional<std::string> line = reader.Read()) {
    const std::string turn = AsUtf8(*line);
    const std::string command = turn.substr(0, turn.find_last_not_of(" \t") + 1);
    if (command == "/exit") break;
    if (command == "/reset") {
      conversation.emplace(loaded, flags, reader.is_terminal());
    } else if (command == "/help" && reader.is_terminal()) {
      std::fputs(kKeys, stderr);
    } else if (!command.empty()) {
      conversation->Answer(turn);
    }
  }
}

}  // namespace weft::cli
