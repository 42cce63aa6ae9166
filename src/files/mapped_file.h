// A whole file, mapped read-only.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace weft {

class MappedFile {
 public:
  // Fails with weft_status_file_unreadable, naming the path, unless it is a readable regular file.
  explicit MappedFile(std::string path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  const std::string& path() const { return path_; }
  std::span<const std::byte> bytes() const { return {static_cast<std::byte*>(address_), size_}; }
  std::string_view text() const { return {static_cast<char*>(address_), size_}; }

  // Takes a part of bytes() out of the process's resident memory. It stays readable.
  void DropPages(std::span<const std::byte> part) const;

 private:
  std::string path_;
  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace weft
