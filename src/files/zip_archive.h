// The entries of a zip archive that stores them without compression, in place.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct zip;
struct zip_source;

namespace weft {

// Failures are weft_status_file_invalid, or unsupported_parameter for a compressed entry.
class ZipArchive {
 public:
  // `contents` must outlive the archive.
  explicit ZipArchive(std::string_view contents);

  // Empty if there are no entries.
  std::string FirstName() const;
  // The part of `contents` that holds the entry's data.
  std::optional<std::string_view> Find(const std::string& name) const;

 private:
  std::string_view contents_;
  zip_source* source_ = nullptr;  // Belongs to the archive.
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace weft
