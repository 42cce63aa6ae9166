// Which files of a repository make up a model.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace weft {

// The hub's listing, or a snapshot in the cache.
struct FileSource {
  std::function<bool(const std::string& name)> lists;
  // Returns the file's place on the disk, or fails.
  std::function<std::filesystem::path(const std::string& name)> obtain;
};

// Weights come last, so that a snapshot that has them is whole.

// Returns false, having obtained nothing, if the top folder holds no model.
bool ObtainFolder(const FileSource& source);
// Obtains a file with its other parts or shards, its settings and its tokenizer.
void ObtainFile(const FileSource& source, const std::string& name);

}  // namespace weft
