#include "src/files/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <system_error>
#include <utility>

#include "src/files/file_error.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

fs::path ResolveTarget(const std::string& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(path, error);
  const char* refusal = ": cannot create the file: ";
  if (error) Fail(weft_status_file_unreadable, path, refusal, error.message());
  if (!target.has_filename() || (fs::exists(target) && !fs::is_regular_file(target))) {
    Fail(weft_status_file_unreadable, path, refusal,
         "the name is that of a folder, a pipe or a device");
  }
  return target;
}

}  // namespace

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)),
      target_(ResolveTarget(path_)),
      partial_(Concat(target_.string(), ".", std::random_device()(), ".partial")),
      file_(std::fopen(partial_.c_str(), "wxe")) {
  if (file_ == nullptr) FailWithErrno(path_, "create");
}

AtomicFile::~AtomicFile() {
  std::fclose(file_);
  if (!committed_) unlink(partial_.c_str());
}

void AtomicFile::Write(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) {
    FailWithErrno(path_, "write");
  }
  // Lets the disk work while the caller does, so that Commit has little to wait for.
  constexpr size_t kWriteBehindBytes = size_t{4} << 20;
  if (const size_t pending = (written_ += bytes.size()) - started_; pending >= kWriteBehindBytes) {
    sync_file_range(fileno(file_), started_, pending, SYNC_FILE_RANGE_WRITE);
    started_ = written_;
  }
}

void AtomicFile::Commit() {
  struct stat old {};
  // Some file systems have no permissions, so this may fail.
  if (stat(target_.c_str(), &old) == 0) fchmod(fileno(file_), old.st_mode & ACCESSPERMS);
  if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0) FailWithErrno(path_, "write");
  if (std::rename(partial_.c_str(), target_.c_str()) != 0) FailWithErrno(path_, "replace");
  committed_ = true;
}

}  // namespace weft
