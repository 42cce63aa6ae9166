// The environment variables that Hugging Face's own tools read.
#pragma once

#include <filesystem>
#include <string>

namespace weft {

struct HubSettings {
  static HubSettings FromEnvironment();

  std::string endpoint;          // Without a final slash.
  std::string token;             // Empty if there is none.
  std::string certificate_file;  // These two are empty for the system's.
  std::string certificate_folder;
  std::filesystem::path cache;
  // How long a server may stay silent, when asked about files and when sending one.
  int reply_seconds;
  int stall_seconds;
  bool offline;
  bool makes_links;
};

}  // namespace weft
