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

fs::path PartialPath(fs::path target) {
  constexpr size_t kLongestStem = 200;  // Leaves room for the suffix.
  const std::string stem = target.filename().string().substr(0, kLongestStem);
  return target.replace_filename(Concat(stem, ".", std::random_device()(), ".partial"));
}

// A private file stays private even while it is written.
std::FILE* CreateLike(const fs::path& target, const std::string& path) {
  struct stat old {};
  const bool replaces = stat(target.c_str(), &old) == 0;
  const mode_t mode = replaces ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) return nullptr;
  if (replaces) fchmod(descriptor, mode);  // Undoes the umask, where there are permissions.
  std::FILE* file = fdopen(descriptor, "w");
  if (file == nullptr) {
    close(descriptor);
    unlink(path.c_str());
  }
  return file;
}

}  // namespace

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)),
      target_(ResolveTarget(path_)),
      partial_(PartialPath(target_)),
      file_(CreateLike(target_, partial_)) {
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
  if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0) FailWithErrno(path_, "write");
  if (std::rename(partial_.c_str(), target_.c_str()) != 0) FailWithErrno(path_, "replace");
  committed_ = true;
}

}  // namespace weft
