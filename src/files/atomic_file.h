// An output file that appears under its name whole or not at all.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>

namespace weft {

// Writes to NAME.NUMBER.partial, which only a kill leaves behind. An old file stays intact until
// Commit, and its readers are not disturbed even then. Failures are weft_status_file_unreadable.
class AtomicFile {
 public:
  // Follows a symbolic link. Refuses to replace anything but a regular file.
  explicit AtomicFile(std::string path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void Write(std::span<const std::byte> bytes);
  // Puts the contents on the disk, then under the name, with the permissions of the old file.
  void Commit();

 private:
  std::string path_;
  std::filesystem::path target_;  // `path_` with its links resolved.
  std::string partial_;
  std::FILE* file_;
  size_t written_ = 0;
  size_t started_ = 0;  // The bytes that are on their way to the disk.
  bool committed_ = false;
};

}  // namespace weft
