// A file open for appending, created with its folders if it is missing.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

namespace weft {

class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  size_t size() const;
  void Append(std::string_view bytes);
  void Clear();
  // Returns once the contents are on the disk.
  void Sync();
  // Holds the file's lock until the file is closed. Lock waits for another holder to let go.
  bool TryLock();
  void Lock();

 private:
  void Check(bool succeeded) const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace weft
