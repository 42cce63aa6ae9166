// One repository in the Hugging Face cache, laid out as huggingface_hub does:
//
//   models--OWNER--NAME/blobs/ETAG             contents
//   models--OWNER--NAME/snapshots/COMMIT/FILE  a relative link to a blob
//   models--OWNER--NAME/refs/main              a commit
//   .locks/models--OWNER--NAME/ETAG.lock
//   CACHEDIR.TAG                               tells backup programs to pass over the cache
//
// On a file system without links, snapshots hold the contents themselves.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cli/hub/settings.h"

namespace weft {

// Whether `name` is a valid owner, repository or hash: letters, digits, '_', and inside '-' or '.'.
bool IsHubName(std::string_view name);

// Whether `path` is relative, printable and free of "." and "..".
bool StaysInside(std::string_view path);

// Names that would lead out of the cache are refused.
class CachedRepository {
 public:
  using Writer = std::function<void(const std::filesystem::path&)>;

  CachedRepository(const HubSettings& settings, const std::string& owner, const std::string& name);

  std::filesystem::path Snapshot(const std::string& commit) const;
  std::optional<std::filesystem::path> FindMainSnapshot() const;
  void SetMain(const std::string& commit) const;

  // Links `file`, a path in a snapshot, to a blob. If the blob is missing, `complete` is first
  // given the path of its unfinished copy. One process at a time does so.
  void Add(const std::filesystem::path& file, const std::string& etag,
           const Writer& complete) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
  bool makes_links_;
};

}  // namespace weft
