#include "src/files/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "src/files/byte_reader.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"

namespace weft {
namespace {

struct ZipError : zip_error_t {
  ZipError() { zip_error_init(this); }
  ~ZipError() { zip_error_fini(this); }
};

// Checks an end record, whose count of entries lies at `offset`, before the directory's size.
template <class Count, class Size>
void CheckEndRecord(std::string_view record, size_t offset) {
  ByteReader bytes(record);
  bytes.ReadBytes(offset);
  RequireAtMost(bytes.Read<Count>(), kMaxTensors, "the number of zip entries");
  RequireAtMost(bytes.Read<Size>(), kMaxZipDirectoryBytes, "the size of the zip directory");
}

// libzip has no limits. It reads the directory of each end record near the file's end, and takes
// memory for as many entries as that claims.
void CheckDirectory(std::string_view contents) {
  using std::string_view_literals::operator""sv;
  constexpr size_t kTailBytes = (1 << 16) + 64;
  constexpr size_t kLocatorBytes = 20;  // Of what points to a 64-bit end record.
  size_t records = 0;
  for (size_t end = contents.size() - std::min(contents.size(), kTailBytes);
       (end = contents.find("PK\5\6", end)) != std::string_view::npos; ++end) {
    if (end >= kLocatorBytes && contents.substr(end - kLocatorBytes).starts_with("PK\6\7")) {
      const auto start = ByteReader(contents.substr(end - 12)).Read<uint64_t>();
      CheckEndRecord<uint64_t, uint64_t>(contents.substr(std::min(start, contents.size())), 32);
    } else if (contents.substr(end + 4).starts_with("\0\0\0\0"sv)) {
      CheckEndRecord<uint16_t, uint32_t>(contents.substr(end), 10);
    } else {
      continue;  // Other data that happens to hold the signature.
    }
    RequireValid(++records == 1, "the zip archive has more than one directory");
  }
}

}  // namespace

ZipArchive::ZipArchive(std::string_view contents)
    : contents_(contents), archive_(nullptr, zip_discard) {
  CheckDirectory(contents);
  source_ = zip_source_buffer_create(contents.data(), contents.size(), 0, nullptr);
  if (source_ == nullptr) throw std::bad_alloc();
  ZipError error;
  archive_.reset(zip_open_from_source(source_, ZIP_RDONLY, &error));
  if (archive_ == nullptr) {
    zip_source_free(source_);
    Fail(weft_status_file_invalid, "the zip archive is cut short or damaged (",
         zip_error_strerror(&error), ")");
  }
}

std::string ZipArchive::FirstName() const {
  const char* name = zip_get_name(archive_.get(), 0, 0);
  return name == nullptr ? "" : name;
}

std::optional<std::string_view> ZipArchive::Find(const std::string& name) const {
  zip_stat_t entry;
  if (zip_stat(archive_.get(), name.c_str(), 0, &entry) != 0) return std::nullopt;
  if (entry.comp_method != ZIP_CM_STORE || entry.encryption_method != ZIP_EM_NONE) {
    Fail(weft_status_unsupported_parameter, "the zip entry ", Quoted(name),
         " is compressed or encrypted, which torch.save never does");
  }
  if (entry.size == 0) return contents_.substr(0, 0);
  // libzip has no call for an entry's place, but reading one byte leaves its source just past that.
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
  char first = 0;
  const bool readable = file != nullptr && zip_fread(file.get(), &first, 1) == 1;
  const auto start = static_cast<size_t>(zip_source_tell(source_) - 1);
  RequireValid(readable && start < contents_.size() && contents_[start] == first &&
                   entry.size <= contents_.size() - start,
               "the zip entry ", Quoted(name), " is damaged");
  return contents_.substr(start, entry.size);
}

}  // namespace weft
