#include "cli/hub/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "src/base/error.h"

namespace weft {
namespace {

int OpenForAppending(const std::filesystem::path& path) {
  std::filesystem::create_directories(path.parent_path());
  return open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(OpenForAppending(path_)) {
  Check(descriptor_ >= 0);
}

OutputFile::~OutputFile() { close(descriptor_); }

size_t OutputFile::size() const {
  const off_t end = lseek(descriptor_, 0, SEEK_END);
  Check(end >= 0);
  return end;
}

void OutputFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    Check(written > 0);
    bytes.remove_prefix(written);
  }
}

void OutputFile::Clear() { Check(ftruncate(descriptor_, 0) == 0); }

void OutputFile::Sync() { Check(fsync(descriptor_) == 0); }

bool OutputFile::TryLock() { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0; }

void OutputFile::Lock() { Check(flock(descriptor_, LOCK_EX) == 0); }

void OutputFile::Check(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  Fail(weft_status_file_unreadable, "cannot write ", path_.string(), ": ", cause);
}

}  // namespace weft
