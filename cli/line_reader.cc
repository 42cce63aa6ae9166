#include "cli/line_reader.h"

#include <unistd.h>

#include <clocale>
#include <cstdio>
#include <new>

#include "cli/interruption.h"
#include "src/files/file_error.h"

namespace weft::cli {
namespace {

constexpr int kHistoryLines = 1000;

void DropLineEnd(std::string& line) {
  if (line.ends_with('\n')) line.pop_back();
  if (line.ends_with('\r')) line.pop_back();
}

}  // namespace

LineReader::LineReader() {
  if (isatty(STDIN_FILENO) == 0) return;
  // Models read UTF-8, and in the C locale of a container libedit would drop all but ASCII.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  history_.reset(history_init());
  editor_.reset(el_init("weft", stdin, stderr, stderr));
  if (!history_ || !editor_) throw std::bad_alloc();
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, kHistoryLines);
  el_set(editor_.get(), EL_HIST, history, history_.get());
  el_set(editor_.get(), EL_EDITOR, "emacs");
  el_set(editor_.get(), EL_BIND, "^I", "ed-insert", nullptr);
  el_set(editor_.get(), EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor_.get(), EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_set(editor_.get(), EL_SIGNAL, 1);
  el_set(editor_.get(), EL_CLIENTDATA, &prompt_);
  el_set(editor_.get(), EL_PROMPT, Prompt);
}

char* LineReader::Prompt(EditLine* editor) {
  void* prompt = nullptr;
  el_get(editor, EL_CLIENTDATA, &prompt);
  return static_cast<std::string*>(prompt)->data();
}

std::optional<std::string> LineReader::ReadPlainLine() {
  std::string line;
  // CRLF gives an empty line more, which is no turn.
  for (int byte = 0; byte != '\n' && byte != '\r' && (byte = std::getchar()) != EOF;) {
    line += static_cast<char>(byte);
  }
  if (std::ferror(stdin) != 0) FailWithErrno("standard input", "read");
  if (line.empty()) return std::nullopt;
  DropLineEnd(line);
  return line;
}

std::optional<std::string> LineReader::Edit() {
  const Interruption interruption;
  std::string turn;
  for (prompt_ = "> ";; prompt_ = ". ") {
    // libedit would show its prompt first, and lose a Ctrl-D that is typed before it does this.
    el_set(editor_.get(), EL_PREP_TERM, 1);
    int size = 0;
    const char* typed = el_gets(editor_.get(), &size);
    if (typed == nullptr) {
      std::fputc('\n', stderr);
      return Interruption::Happened() ? std::optional("") : std::nullopt;
    }
    std::string line = typed;
    DropLineEnd(line);
    HistEvent event;
    if (!line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
    turn += line;
    if (!line.ends_with('\\')) return turn;
    turn.back() = '\n';
  }
}

}  // namespace weft::cli
