#include "cli/io.h"

#include <array>
#include <cerrno>
#include <system_error>

#include "src/base/error.h"

namespace weft::cli {
namespace {

// Works on pipes too.
std::string ReadToEnd(std::FILE* file, const std::string& name) {
  std::string text;
  std::array<char, BUFSIZ> block{};
  while (const size_t size = std::fread(block.data(), 1, block.size(), file)) {
    text.append(block.data(), size);
  }
  if (std::ferror(file) != 0) FailFile(name, "read");
  return text;
}

}  // namespace

void FailFile(const std::string& path, const char* action) {
  Fail(weft_status_file_unreadable, path, ": cannot ", action, ": ",
       std::generic_category().message(errno));
}

File OpenFile(const std::string& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode), std::fclose);
  if (!file) FailFile(path, "open");
  return file;
}

std::string ReadText(const TextFlags& flags) {
  if (flags.file.empty()) return flags.text;
  if (flags.file == "-") return ReadToEnd(stdin, "standard input");
  return ReadToEnd(OpenFile(flags.file, "rb").get(), flags.file);
}

void FlushOutput() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) FailFile("standard output", "write");
}

}  // namespace weft::cli
