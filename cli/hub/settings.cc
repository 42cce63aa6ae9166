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

// Replaces a leading ~, and each $NAME or ${NAME} that is set, where no shell has done so.
std::string Expand(std::string path) {
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, Variable("HOME", "~"));
  for (size_t start = 0; (start = path.find('$', start)) != std::string::npos;) {
    const size_t braces = path[start + 1] == '{' ? 1 : 0;
    const size_t first = start + 1 + braces;
    size_t end = first;
    while (std::isalnum(static_cast<unsigned char>(path[end])) != 0 || path[end] == '_') ++end;
    const std::string value = Variable(path.substr(first, end - first).c_str());
    const bool expands = !value.empty() && (braces == 0 || path[end] == '}');
    if (expands) path.replace(start, end + braces - start, value);
    start += expands ? value.size() : 1;
  }
  return path;
}

bool IsTrue(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text == "1" || text == "ON" || text == "YES" || text == "TRUE";
}

std::string FindToken(const std::string& hub_home) {
  if (IsTrue(Variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return "";
  std::string token = Variable("HF_TOKEN", Variable("HUGGING_FACE_HUB_TOKEN"));
  if (token.empty()) std::ifstream(Expand(Variable("HF_TOKEN_PATH", hub_home + "/token"))) >> token;
  std::erase_if(token, [](unsigned char c) { return std::isgraph(c) == 0; });
  return token;
}

// Zero counts as unset.
int Seconds(const char* name, int fallback) {
  const std::string text = Variable(name, "0");
  int seconds = -1;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  Require(seconds >= 0, name, " must be a number of seconds");
  return seconds != 0 ? seconds : fallback;
}

}  // namespace

HubSettings HubSettings::FromEnvironment() {
  const std::string home =
      Variable("HF_HOME", Variable("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  const std::string cache =
      Expand(Variable("HF_HUB_CACHE", Variable("HUGGINGFACE_HUB_CACHE", home + "/hub")));
  Require(!cache.starts_with("~/"), "set HOME or HF_HOME to say where downloads go");
  std::string endpoint = Variable("HF_ENDPOINT", "https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  Require(endpoint.starts_with("https://") || endpoint.starts_with("http://"),
          "HF_ENDPOINT must start with https:// or http://");
  return {.endpoint = endpoint,
          .token = FindToken(home),
          .certificate_file = Variable("SSL_CERT_FILE"),
          .certificate_folder = Variable("SSL_CERT_DIR"),
          .cache = cache,
          .reply_seconds = Seconds("HF_HUB_ETAG_TIMEOUT", Seconds("HF_HUB_DOWNLOAD_TIMEOUT", 10)),
          .stall_seconds = Seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30),
          .offline = IsTrue(Variable("HF_HUB_OFFLINE", Variable("TRANSFORMERS_OFFLINE"))),
          .makes_links = !IsTrue(Variable("HF_HUB_DISABLE_SYMLINKS"))};
}

}  // namespace weft
