// Reads a chat's turns from standard input: with line editing and history from a terminal, and line
// by line from anything else.
#pragma once

#include <histedit.h>

#include <memory>
#include <optional>
#include <string>

namespace weft::cli {

class LineReader {
 public:
  LineReader();

  bool is_terminal() const { return editor_ != nullptr; }

  // Without its line end; nothing at the end of the input. In a terminal, a backslash at the end of
  // a line continues the turn, and Ctrl-C empties it.
  std::optional<std::string> Read() { return is_terminal() ? Edit() : ReadPlainLine(); }

 private:
  static char* Prompt(EditLine* editor);
  static std::optional<std::string> ReadPlainLine();
  std::optional<std::string> Edit();

  std::string prompt_;
  std::unique_ptr<History, void (*)(History*)> history_{nullptr, history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{nullptr, el_end};
};

}  // namespace weft::cli
