#include "cli/hub/settings.h"

#include <cctype>
#include <charconv>
#include <cstdlib>
#include <fstream>

#include "src/base/error.h"

namespace weft {
namespace {

// An empty variable counts as unset.
std::string Variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

std::string ExpandHome(const std::string& path) {
  const std::string home = Variable("HOME");
  return path.starts_with("~/") && !home.empty() ? home + path.substr(1) : path;
}

std::string FindToken(const std::string& hub_home) {
  std::string token = Variable("HF_TOKEN", Variable("HUGGING_FACE_HUB_TOKEN"));
  if (token.empty()) {
    std::ifstream(ExpandHome(Variable("HF_TOKEN_PATH", hub_home + "/token"))) >> token;
  }
  std::erase_if(token, [](unsigned char c) { return std::isgraph(c) == 0; });
  return token;
}

bool IsTrue(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text == "1" || text == "ON" || text == "YES" || text == "TRUE";
}

int StallSeconds() {
  const std::string text = Variable("HF_HUB_DOWNLOAD_TIMEOUT", "30");
  int seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  Require(seconds > 0, "HF_HUB_DOWNLOAD_TIMEOUT must be a positive number of seconds");
  return seconds;
}

}  // namespace

HubSettings HubSettings::FromEnvironment() {
  const std::string home =
      Variable("HF_HOME", Variable("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  const std::string cache =
      ExpandHome(Variable("HF_HUB_CACHE", Variable("HUGGINGFACE_HUB_CACHE", home + "/hub")));
  Require(!cache.starts_with("~/"), "set HOME or HF_HOME to say where downloads go");
  std::string endpoint = Variable("HF_ENDPOINT", "https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  Require(endpoint.starts_with("https://") || endpoint.starts_with("http://"),
          "HF_ENDPOINT must start with https:// or http://");
  return {.endpoint = endpoint,
          .token = FindToken(home),
          .certificate_file = Variable("SSL_CERT_FILE"),
          .cache = cache,
          .stall_seconds = StallSeconds(),
          .offline = IsTrue(Variable("HF_HUB_OFFLINE"))};
}

}  // namespace weft
