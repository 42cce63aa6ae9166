// The environment variables that Hugging Face's own tools read.
#pragma once

#include <filesystem>
#include <string>

namespace weft {

struct HubSettings {
  static HubSettings FromEnvironment();

  std::string endpoint;          // Without a final slash.
  std::string token;             // Empty if there is none.
  std::string certificate_file;  // Empty for the system's.
  std::filesystem::path cache;
  int stall_seconds;  // How long a server may stay silent.
  bool offline;
};

}  // namespace weft
