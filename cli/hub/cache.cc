#include "cli/hub/cache.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <system_error>

#include "cli/hub/output_file.h"
#include "cli/terminal/print.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

const std::string& CheckedHash(const std::string& hash) {
  RequireValid(IsHubName(hash), "the hub gives ", Quoted(hash), " where a hash is expected");
  return hash;
}

void TagAsCache(const fs::path& cache) {
  const fs::path tag = cache / "CACHEDIR.TAG";
  if (!fs::exists(tag)) std::ofstream(tag) << "Signature: 8a477f597d28d172789f06886806bc55\n";
}

bool TryLink(const fs::path& blob, const fs::path& file) {
  std::error_code error;
  fs::create_symlink(blob.lexically_relative(file.parent_path()), file, error);
  return !error;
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

CachedRepository::CachedRepository(const HubSettings& settings, const std::string& owner,
                                   const std::string& name)
    : folder_(settings.cache / Concat("models--", owner, "--", name)),
      locks_(settings.cache / ".locks" / folder_.filename()),
      makes_links_(settings.makes_links) {}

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
  if (!lock.TryLock()) {
    Note(Concat("waiting for another download of ", file.filename().string()));
    lock.Lock();
  }
  if (fs::exists(file)) return;
  TagAsCache(folder_.parent_path());
  const fs::path unfinished = blob.string() + ".incomplete";
  const bool is_new = !fs::exists(blob);
  if (is_new) {
    complete(unfinished);
    fs::rename(unfinished, blob);
  }
  fs::create_directories(file.parent_path());
  fs::remove(file);  // It may be a broken link.
  if (makes_links_ && TryLink(blob, file)) return;
  // Other snapshots may link to an old blob.
  if (!is_new) fs::copy_file(blob, unfinished, fs::copy_options::overwrite_existing);
  fs::rename(is_new ? blob : unfinished, file);
}

}  // namespace weft
