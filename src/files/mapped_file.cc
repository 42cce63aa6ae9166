#include "src/files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "src/files/file_error.h"

namespace weft {
namespace {

struct Descriptor {
  ~Descriptor() {
    if (number >= 0) close(number);
  }
  int number;
};

}  // namespace

MappedFile::MappedFile(std::string path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const Descriptor file{open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (file.number < 0 || fstat(file.number, &status) != 0) FailWithErrno(path_, "open");
  if (!S_ISREG(status.st_mode)) {
    Fail(weft_status_file_unreadable, path_, ": this is ",
         S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device", ", not a file");
  }
  size_ = status.st_size;
  if (size_ == 0) return;
  address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (address_ == MAP_FAILED) FailWithErrno(path_, "map");
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) munmap(address_, size_);
}

void MappedFile::DropPages(std::span<const std::byte> part) const {
  if (part.empty()) return;
  // Pages shared with a neighbour go too: they come back when it is read.
  const size_t offset = part.data() - bytes().data();
  const size_t lead = offset % sysconf(_SC_PAGESIZE);
  madvise(static_cast<std::byte*>(address_) + offset - lead, lead + part.size(), MADV_DONTNEED);
}

}  // namespace weft
