#include "test/cli/hub/mock_server.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <sstream>
#include <utility>

#include "src/base/error.h"

namespace weft {

std::string Request::Header(const std::string& name) const {
  const std::string label = "\r\n" + name + ": ";
  const size_t found = text.find(label);
  if (found == std::string::npos) return "";
  const size_t start = found + label.size();
  return text.substr(start, text.find('\r', start) - start);
}

MockServer::MockServer(std::function<Response(const Request&)> handler)
    : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  Require(bind(listener_, generic, size) == 0 && listen(listener_, SOMAXCONN) == 0 &&
              getsockname(listener_, generic, &size) == 0,
          "cannot listen on loopback");
  url_ = Concat("http://127.0.0.1:", ntohs(address.sin_port));
  thread_ = std::thread([this] {
    while (true) {
      const int connection = accept(listener_, nullptr, nullptr);
      if (connection < 0 && (errno == EINTR || errno == ECONNABORTED)) continue;
      if (connection < 0) return;
      Answer(connection);
      close(connection);
    }
  });
}

MockServer::~MockServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

std::vector<Request> MockServer::TakeRequests() {
  const std::lock_guard lock(mutex_);
  return std::exchange(requests_, {});
}

void MockServer::Answer(int connection) {
  Request request;
  for (char c = 0; !request.text.ends_with("\r\n\r\n"); request.text += c) {
    pollfd readable = {connection, POLLIN};
    if (poll(&readable, 1, 60'000) != 1 || read(connection, &c, 1) != 1) return;
  }
  std::istringstream(request.text) >> request.method >> request.path;
  const std::lock_guard lock(mutex_);
  requests_.push_back(request);
  const Response response = handler_(request);
  const std::string reply =
      Concat("HTTP/1.1 ", response.status,
             " Mock\r\nConnection: close\r\nContent-Length: ", response.body.size(), "\r\n",
             response.headers, "\r\n",
             response.body.substr(0, request.method == "HEAD" ? 0 : response.cut_after));
  send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
}

}  // namespace weft
