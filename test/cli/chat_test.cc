// weft chat, from a pipe and in a terminal.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>

#include "src/base/error.h"
#include "test/cli/command.h"
#include "test/files/paths.h"
#include "test/models/chain_model.h"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

// In this format, the byte-level model's prompts can be written out by hand.
constexpr const char* kChat =
    "chat -m models/bundled.gguf --chat-format rwkv-world --temperature 0 ";

std::string Piped(const std::string& text) {
  return "cat " + WriteTemporaryFile("input", text) + " |";
}

std::string Continuation(const std::string& prompt) {
  return Weft(Concat("run", kBundled, "--temperature 0 -n 20"), Piped(prompt)).out;
}

std::string Shown(const std::string& answer) {
  return answer.substr(answer.starts_with(' ') ? 1 : 0) + "\n";
}

TEST(Chat, AnswersEachLineOfAPipeAtTheCostOfItsOwnTokens) {
  const std::string first = "System: Be brief\n\nUser: Who?\n\nAssistant:";
  const std::string answer = Continuation(first);
  const std::string second = "\n\nUser: Why?\n\nAssistant:";
  const Outcome outcome =
      Weft(Concat(kChat, "-n 20 --figures -s 'Be brief'"), Piped("Who?\r\n\nWhy?\r/reset\nWho?"));
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(outcome.out,
            Shown(answer) + Shown(Continuation(first + answer + second)) + Shown(answer));
  // The answer's last token goes in with the next turn.
  EXPECT_THAT(outcome.err,
              ContainsRegex(Concat("^prompt: ", first.size(), " tokens.*--max-tokens 20\nprompt: ",
                                   1 + second.size(), " tokens")));
}

TEST(Chat, SaysWhenTheContextIsFull) {
  const std::string chat = Concat("chat --chat-format rwkv-world --temperature 0 --tokenizer ",
                                  WriteWorldBytes(), " -m ", WriteChainModel({':' + 1, ':' + 1}));
  ExpectOneLine(Weft(chat, Piped(std::string(400, 'x'))), 1, "holds 0 of the model's 400 tokens");
  const Outcome outcome = Weft(chat, Piped("a\nb\n"));
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, ContainsRegex("answer was cut: the context is full.*holds 400 of"));
}

TEST(Chat, ListsTheFormatsIfItKnowsNoneForTheModel) {
  const Outcome outcome = Weft(Concat("chat", kBundled));
  ExpectOneLine(outcome, 1, "--chat-format");
  EXPECT_THAT(outcome.err, HasSubstr("chatml"));
  ExpectOneLine(Weft(Concat("chat", kBundled, "--chat-format x")), 2, "chatml");
}

class Terminal {
 public:
  explicit Terminal(const std::string& arguments) {
    const std::string command = "TERM=xterm LC_ALL=C exec ./weft " + arguments;
    winsize size = {.ws_row = 24, .ws_col = 80};
    child_ = forkpty(&descriptor_, nullptr, nullptr, &size);
    if (child_ != 0) return;
    constexpr unsigned kDeadlineSeconds = 120;
    alarm(kDeadlineSeconds);  // Ends a program that hangs, and with it every wait below.
    _exit(execl("/bin/sh", "sh", "-c", command.c_str(), nullptr));
  }
  ~Terminal() { close(descriptor_); }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  void Type(std::string_view keys) const {
    ASSERT_EQ(write(descriptor_, keys.data(), keys.size()), keys.size());
  }

  // What appears up to `text`, or until the program ends.
  std::string ReadThrough(std::string_view text) const {
    std::string shown;
    for (char byte = 0; !shown.ends_with(text) && read(descriptor_, &byte, 1) == 1;) shown += byte;
    return shown;
  }

  int Wait() const {
    int status = -1;
    waitpid(child_, &status, 0);
    return status;
  }

 private:
  int descriptor_ = -1;
  pid_t child_;
};

TEST(Chat, EditsLinesAndSurvivesCtrlCInATerminal) {
  const Terminal terminal(Concat(kChat, "--figures -n 100000000"));
  // Each answer is endless. Returns how many tokens the turn took.
  const auto interrupt_answer = [&] {
    terminal.ReadThrough(" the ");
    terminal.Type("\x03");
    terminal.ReadThrough("prompt: ");
    return std::stoul(terminal.ReadThrough("\n> "));
  };
  const size_t markup = std::string("User: \n\nAssistant:").size();
  terminal.ReadThrough("\n> ");
  terminal.Type("cafxx\x7f\x7f\xc3\xa9\n");
  EXPECT_EQ(interrupt_answer(), markup + 5);
  // The up arrow recalls the line. The old answer's last token, and a blank line, come first.
  terminal.Type("\x1b[A!\n");
  EXPECT_THAT(interrupt_answer() - markup - 6, testing::AnyOf(2, 3));
  terminal.Type("\x04");
  EXPECT_EQ(terminal.Wait(), 0);
}

}  // namespace
}  // namespace weft::test
