// One model repository on the hub.
#pragma once

#include <cstddef>
#include <filesystem>
#include <set>
#include <string>

#include "cli/hub/http.h"
#include "cli/hub/output_file.h"
#include "cli/hub/settings.h"

namespace weft {

struct RemoteFile {
  std::string name;
  std::string etag;  // A hash of the contents.
  size_t size;
};

class RemoteRepository {
 public:
  // Lists the main branch. Every later request is for the commit listed.
  RemoteRepository(const HubSettings& settings, std::string id);

  const std::string& commit() const { return commit_; }
  const std::set<std::string>& files() const { return files_; }

  RemoteFile Describe(const std::string& name);

  // Continues what `destination` already holds, and returns only when it is whole and has the
  // right hash.
  void Download(const RemoteFile& file, const std::filesystem::path& destination);

 private:
  void Complete(const RemoteFile& file, OutputFile& output);
  std::string UrlPath(const std::string& name) const;

  HttpClient http_;
  std::string id_;
  std::string commit_;
  std::set<std::string> files_;
};

}  // namespace weft
