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

// Only the endpoint is sent the token. A failed transfer, or a status other than success, is an
// Error that explains it.
class HttpClient {
 public:
  // Takes each piece of a body with its offset in the whole resource. May throw.
  using Sink = std::function<void(size_t offset, std::string_view bytes)>;

  explicit HttpClient(HubSettings settings);

  // `path` follows the endpoint, and is not yet escaped. The server may ignore `offset`.
  void Get(std::string_view path, size_t offset, const Sink& sink);

  // Follows redirects until a response has the header `final_header`.
  void Head(std::string_view path, const char* final_header);

  // A header of the last response.
  std::optional<std::string> Header(const char* name) const;

 private:
  void Follow(std::string_view path, const Sink& sink, size_t offset, const char* final_header);
  void Send(const std::string& url, const Sink& sink, size_t offset);
  [[noreturn]] void FailWithStatus(long status) const;

  HubSettings settings_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace weft
