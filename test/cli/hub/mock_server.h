// An HTTP server on loopback that answers one request per connection.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace weft {

struct Request {
  // The empty string if there is no such header.
  std::string Header(const std::string& name) const;

  std::string method;
  std::string path;
  std::string text;
};

struct Response {
  int status = 200;
  std::string body;
  std::string headers;                   // Whole lines.
  size_t cut_after = std::string::npos;  // The connection closes after this much of the body.
};

class MockServer {
 public:
  explicit MockServer(std::function<Response(const Request&)> handler);
  ~MockServer();

  const std::string& url() const { return url_; }
  // The requests since the last call.
  std::vector<Request> TakeRequests();

 private:
  void Answer(int connection);

  std::function<Response(const Request&)> handler_;
  int listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<Request> requests_;
  std::thread thread_;
};

}  // namespace weft
