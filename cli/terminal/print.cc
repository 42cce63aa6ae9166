#include "cli/terminal/print.h"

#include <unistd.h>

#include <cstdio>
#include <string>

#include "src/files/printable.h"

namespace weft {
namespace {

std::string PrintableLines(std::string_view text) {
  std::string shown;
  for (size_t end = 0; (end = text.find_first_of("\n\t\r")) != std::string_view::npos;) {
    shown += Printable(text.substr(0, end));
    if (text[end] != '\r') shown += text[end];
    text.remove_prefix(end + 1);
  }
  return shown + Printable(text);
}

}  // namespace

void Note(std::string_view message) {
  std::fprintf(stderr, "weft: note: %s\n", Printable(message).c_str());
}

void PrintGenerated(std::string_view text) {
  static const bool kIsTerminal = isatty(STDOUT_FILENO) == 1;
  if (kIsTerminal) {
    std::fputs(PrintableLines(text).c_str(), stdout);
  } else {
    std::fwrite(text.data(), 1, text.size(), stdout);
  }
}

}  // namespace weft
