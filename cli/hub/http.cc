#include "cli/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <new>
#include <utility>

#include "src/base/error.h"
#include "src/files/printable.h"

namespace weft {
namespace {

constexpr int kMaxRedirects = 10;
constexpr long kConnectSeconds = 10;
constexpr long kOk = 200;
constexpr long kPartialContent = 206;

template <class T>
T Info(CURL* curl, CURLINFO what) {
  T value{};
  curl_easy_getinfo(curl, what, &value);
  return value;
}

bool HasContent(long status) { return status == kOk || status == kPartialContent; }

std::string EscapePath(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    const std::unique_ptr<char, void (*)(void*)> piece(curl_easy_escape(nullptr, &c, 1), curl_free);
    if (piece == nullptr) throw std::bad_alloc();
    escaped += c == '/' ? "/" : piece.get();
  }
  return escaped;
}

// Hands a response's body to a sink, and keeps exceptions from unwinding through libcurl.
struct Receiver {
  static size_t Receive(char* bytes, size_t /*one*/, size_t count, void* context) {
    auto& self = *static_cast<Receiver*>(context);
    const auto status = Info<long>(self.curl, CURLINFO_RESPONSE_CODE);
    if (!HasContent(status)) return count;
    try {
      self.sink((status == kPartialContent ? self.offset : 0) + self.received, {bytes, count});
    } catch (...) {
      self.failure = std::current_exception();
      return 0;
    }
    self.received += count;
    return count;
  }

  CURL* curl;
  const HttpClient::Sink& sink;
  size_t offset;
  size_t received = 0;
  std::exception_ptr failure;
};

const char* Explain(long status, bool has_token) {
  switch (status) {
    case 401:
      return has_token ? "the token is wrong or has expired; check HF_TOKEN"
                       : "the repository is misspelt, or it is private or gated and needs HF_TOKEN";
    case 403:
      return "access is denied; accept the model's terms on its page, and check the token's rights";
    case 404:
      return "there is no such repository or file";
    case 429:
      return "there were too many requests; wait a few minutes, or set HF_TOKEN for a higher limit";
    default:
      return "the request failed";
  }
}

}  // namespace

HttpClient::HttpClient(HubSettings settings)
    : settings_(std::move(settings)), curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  if (curl == nullptr) throw std::bad_alloc();
  const bool secure = settings_.endpoint.starts_with("https:");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, secure ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "weft");
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, long{settings_.stall_seconds});
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receiver::Receive);
  if (!settings_.certificate_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.certificate_file.c_str());
  }
}

void HttpClient::Get(std::string_view path, size_t offset, const Sink& sink) {
  curl_easy_setopt(curl_.get(), CURLOPT_HTTPGET, 1L);
  Follow(path, sink, offset, nullptr);
}

void HttpClient::Head(std::string_view path, const char* final_header) {
  curl_easy_setopt(curl_.get(), CURLOPT_NOBODY, 1L);
  Follow(path, nullptr, 0, final_header);
}

std::optional<std::string> HttpClient::Header(const char* name) const {
  curl_header* header = nullptr;
  if (curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK) return {};
  return header->value;
}

void HttpClient::Follow(std::string_view path, const Sink& sink, size_t offset,
                        const char* final_header) {
  std::string url = settings_.endpoint + EscapePath(path);
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    Send(url, sink, offset);
    const auto status = Info<long>(curl_.get(), CURLINFO_RESPONSE_CODE);
    if (HasContent(status)) return;
    const auto* next = Info<const char*>(curl_.get(), CURLINFO_REDIRECT_URL);
    if (next == nullptr) FailWithStatus(status);
    if (final_header != nullptr && Header(final_header)) return;
    url = next;
  }
  Fail(weft_status_file_unreadable, "the server redirects more than ", kMaxRedirects, " times");
}

void HttpClient::Send(const std::string& url, const Sink& sink, size_t offset) {
  CURL* curl = curl_.get();
  const bool authorize = !settings_.token.empty() && url.starts_with(settings_.endpoint + "/");
  Receiver receiver{curl, sink, offset};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, authorize ? settings_.token.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_RANGE, offset > 0 ? Concat(offset, "-").c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (receiver.failure) std::rethrow_exception(receiver.failure);
  if (result != CURLE_OK) {
    Fail(weft_status_file_unreadable, "the transfer failed: ",
         Abridged(detail[0] != '\0' ? detail.data() : curl_easy_strerror(result)));
  }
}

void HttpClient::FailWithStatus(long status) const {
  const std::optional<std::string> message = Header("X-Error-Message");
  Fail(weft_status_file_unreadable, Explain(status, !settings_.token.empty()), " (HTTP ", status,
       message ? ": " + Abridged(*message) : "", ")");
}

}  // namespace weft
