#include "cli/io.h"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <system_error>

#include "cli/terminal/print.h"
#include "src/files/file_error.h"

namespace weft::cli {
namespace {

// Works on pipes too.
std::string ReadToEnd(std::FILE* file, const std::string& name) {
  std::string text;
  std::array<char, BUFSIZ> block{};
  while (const size_t size = std::fread(block.data(), 1, block.size(), file)) {
    text.append(block.data(), size);
  }
  if (std::ferror(file) != 0) FailWithErrno(name, "read");
  return text;
}

}  // namespace

File OpenFile(const std::string& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode), std::fclose);
  if (!file) FailWithErrno(path, "open");
  return file;
}

bool SameFile(const std::string& a, const std::string& b) {
  std::error_code absent;
  return std::filesystem::equivalent(a, b, absent);
}

std::string ReadBytes(const TextFlags& flags) {
  if (flags.text) return *flags.text;
  if (flags.file.empty()) {
    std::string piped = isatty(STDIN_FILENO) == 0 ? ReadToEnd(stdin, "standard input") : "";
    if (piped.empty()) throw UsageError("-p or -f is required, or text from a pipe");
    return piped;
  }
  if (flags.file == "-") return ReadToEnd(stdin, "standard input");
  return ReadToEnd(OpenFile(flags.file, "rb").get(), flags.file);
}

std::string AsUtf8(std::string bytes) {
  const bool has_wide_mark = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  RequireValid(!has_wide_mark || bytes.find('\0') == std::string::npos,
               "the text is UTF-16; save it as UTF-8");
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  return bytes;
}

std::string ReadText(const TextFlags& flags) {
  std::string text = AsUtf8(ReadBytes(flags));
  if (text.find('\r') != std::string::npos) {
    Note("the text has CRLF or CR line ends, and the model reads them as they are");
  }
  return text;
}

void Flush(std::FILE* file, const std::string& name) {
  if (std::fflush(file) != 0 || std::ferror(file) != 0) FailWithErrno(name, "write");
}

void FailInterrupted(const std::string& output) {
  Fail(weft_status_cancelled, "interrupted; ", output, " was not written");
}

Output::Output(const std::string& path) : path_(path) {
  std::error_code reported_on_opening;
  if (std::filesystem::is_other(path, reported_on_opening)) {
    stream_ = OpenFile(path, "wb");
  } else {
    interruption_.emplace();
    file_.emplace(path);
  }
}

void Output::Write(std::span<const std::byte> bytes) {
  if (Interruption::Happened()) FailInterrupted(path_);
  if (file_) return file_->Write(bytes);
  std::fwrite(bytes.data(), 1, bytes.size(), stream_.get());
  Flush(stream_.get(), path_);
}

void Output::Finish() {
  if (file_) file_->Commit();
}

}  // namespace weft::cli
