#include "cli/hub/cache.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <fstream>

#include "cli/hub/output_file.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

const std::string& CheckedHash(const std::string& hash) {
  RequireValid(IsHubName(hash), "the hub gives ", Quoted(hash), " where a hash is expected");
  return hash;
}

}  // namespace

bool IsHubName(std::string_view name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const auto is_allowed = [&](char c) { return is_word(c) || c == '-' || c == '.'; };
  constexpr size_t kLongest = 96;
  return !name.empty() && name.size() <= kLongest && is_word(name.front()) &&
         is_word(name.back()) && std::all_of(name.begin(), name.end(), is_allowed) &&
         name.find("--") == std::string_view::npos && name.find("..") == std::string_view::npos;
}

bool StaysInside(std::string_view path) {
  const std::string enclosed = Concat("/", path, "/");
  const auto lacks = [&](const char* part) { return enclosed.find(part) == std::string::npos; };
  return Printable(path) == path && lacks("//") && lacks("/./") && lacks("/../");
}

CachedRepository::CachedRepository(const fs::path& cache, const std::string& owner,
                                   const std::string& name)
    : folder_(cache / Concat("models--", owner, "--", name)),
      locks_(cache / ".locks" / folder_.filename()) {}

fs::path CachedRepository::Snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / CheckedHash(commit);
}

std::optional<fs::path> CachedRepository::FindMainSnapshot() const {
  std::string commit;
  std::ifstream(folder_ / "refs/main") >> commit;
  return IsHubName(commit) ? std::optional(Snapshot(commit)) : std::nullopt;
}

void CachedRepository::SetMain(const std::string& commit) const {
  if (FindMainSnapshot() == Snapshot(commit)) return;  // A whole cache may be read-only.
  const fs::path draft = folder_ / Concat("refs/main.", getpid(), ".tmp");
  OutputFile file(draft);
  file.Clear();
  file.Append(commit);
  fs::rename(draft, folder_ / "refs/main");
}

void CachedRepository::Add(const fs::path& file, const std::string& etag,
                           const Writer& complete) const {
  const fs::path blob = folder_ / "blobs" / CheckedHash(etag);
  OutputFile lock(locks_ / (etag + ".lock"));
  lock.Lock();
  if (!fs::exists(blob)) {
    const fs::path unfinished = blob.string() + ".incomplete";
    complete(unfinished);
    fs::rename(unfinished, blob);
  }
  if (fs::exists(file)) return;
  fs::create_directories(file.parent_path());
  fs::remove(file);  // It may be a broken link.
  fs::create_symlink(blob.lexically_relative(file.parent_path()), file);
}

}  // namespace weft
