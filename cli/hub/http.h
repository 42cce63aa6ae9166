// Requests to the hub and to the servers that it redirects to.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cli/hub/settings.h"

namespace weft {

// Only the endpoint is sent the token. A server's passing trouble gets two more tries. A failed
// transfer, or a status other than success, is an Error that explains it.
class HttpClient {
 public:
  // Takes each piece of a body with its offset in the whole resource. May throw.
  using Sink = std::function<void(size_t offset, std::string_view bytes)>;

  explicit HttpClient(HubSettings settings);

  // Sees each response, and returns whether there is no need to follow its redirect.
  using Inspector = std::function<bool()>;

  // Each `path` follows the endpoint, and is not yet escaped.
  std::string Read(std::string_view path, size_t most_bytes);
  void Head(std::string_view path, const Inspector& inspect);
  // The server may ignore `offset`.
  void Download(std::string_view path, size_t offset, const Sink& sink);

  // A header of the last response.
  std::optional<std::string> Header(const char* name) const;

 private:
  void Prepare(bool wants_body, int silent_seconds);
  bool IsEndpoint(const std::string& url) const;
  bool GetsToken(const std::string& url) const {
    return !settings_.token.empty() && IsEndpoint(url);
  }
  void Follow(std::string_view path, const Sink& sink, size_t offset, const Inspector& inspect);
  void Send(const std::string& url, const Sink& sink, size_t offset);
  [[noreturn]] void FailWithStatus(long status, const std::string& url) const;

  HubSettings settings_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace weft
