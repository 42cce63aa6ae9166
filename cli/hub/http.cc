#include "cli/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <chrono>
#include <exception>
#include <new>
#include <thread>
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"

namespace weft {
namespace {

constexpr int kMaxRedirects = 10;
constexpr long kConnectSeconds = 10;
constexpr std::array kRetryPauses = {std::chrono::milliseconds(250),
                                     std::chrono::milliseconds(1000)};
constexpr size_t kMaxIgnoredBytes = 1 << 20;  // Of an error page or a redirect.
constexpr long kOk = 200;
constexpr long kPartialContent = 206;

template <class T>
T Info(CURL* curl, CURLINFO what) {
  T value{};
  curl_easy_getinfo(curl, what, &value);
  return value;
}

std::optional<std::string> HeaderOf(CURL* curl, const char* name) {
  curl_header* header = nullptr;
  if (curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK) return {};
  return header->value;
}

void RequireRangeFrom(CURL* curl, size_t offset) {
  const std::optional<std::string> range = HeaderOf(curl, "Content-Range");
  RequireValid(!range || range->starts_with(Concat("bytes ", offset, "-")),
               "the server sends another part of the file than the one asked for");
}

bool HasContent(long status) { return status == kOk || status == kPartialContent; }

// An absent or silent server is not asked again, so that a cached model starts soon.
bool MayPass(CURLcode result, long status) {
  if (result != CURLE_OK) {
    return result == CURLE_GOT_NOTHING || result == CURLE_SEND_ERROR ||
           result == CURLE_RECV_ERROR || result == CURLE_PARTIAL_FILE;
  }
  return status == 408 || status == 500 || status == 502 || status == 503 || status == 504;
}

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
    if (!HasContent(status)) return (self.ignored += count) <= kMaxIgnoredBytes ? count : 0;
    try {
      if (status == kPartialContent && self.received == 0) RequireRangeFrom(self.curl, self.offset);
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
  size_t ignored = 0;
  std::exception_ptr failure;
};

std::string Explain(long status, bool sent_token, bool is_gated, curl_off_t retry_seconds) {
  if (is_gated) {
    return Concat("the model is gated; accept the model's terms on its page, and ",
                  sent_token ? "check the token's rights" : "set HF_TOKEN");
  }
  switch (status) {
    case 401:
      return sent_token
                 ? "the token is wrong or has expired; check HF_TOKEN"
                 : "the repository is misspelt, or it is private or gated and needs HF_TOKEN";
    case 403:
      return "access is denied; accept the model's terms on its page, and check the token's rights";
    case 404:
      return "there is no such repository or file, or it is private to others";
    case 429:
      return Concat("there were too many requests; wait ",
                    retry_seconds > 0 ? Concat(retry_seconds, " seconds") : "a few minutes",
                    sent_token ? "" : ", or set HF_TOKEN for a higher limit");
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
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");  // Sizes are those of the files.
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receiver::Receive);
  if (!settings_.certificate_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.certificate_file.c_str());
  }
  if (!settings_.certificate_folder.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAPATH, settings_.certificate_folder.c_str());
  }
}

std::string HttpClient::Read(std::string_view path, size_t most_bytes) {
  std::string body;
  const Sink append = [&](size_t offset, std::string_view bytes) {
    RequireAtMost(offset + bytes.size(), most_bytes, "the size of the hub's reply");
    body += bytes;
  };
  Prepare(/*wants_body=*/true, settings_.reply_seconds);
  Follow(path, append, 0, nullptr);
  return body;
}

void HttpClient::Head(std::string_view path, const Inspector& inspect) {
  Prepare(/*wants_body=*/false, settings_.reply_seconds);
  Follow(path, nullptr, 0, inspect);
}

void HttpClient::Download(std::string_view path, size_t offset, const Sink& sink) {
  Prepare(/*wants_body=*/true, settings_.stall_seconds);
  Follow(path, sink, offset, nullptr);
}

std::optional<std::string> HttpClient::Header(const char* name) const {
  return HeaderOf(curl_.get(), name);
}

void HttpClient::Prepare(bool wants_body, int silent_seconds) {
  curl_easy_setopt(curl_.get(), wants_body ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_LOW_SPEED_TIME, long{silent_seconds});
}

bool HttpClient::IsEndpoint(const std::string& url) const {
  return url.starts_with(settings_.endpoint + "/");
}

void HttpClient::Follow(std::string_view path, const Sink& sink, size_t offset,
                        const Inspector& inspect) {
  std::string url = settings_.endpoint + EscapePath(path);
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    Send(url, sink, offset);
    const auto status = Info<long>(curl_.get(), CURLINFO_RESPONSE_CODE);
    const auto* next = Info<const char*>(curl_.get(), CURLINFO_REDIRECT_URL);
    if (!HasContent(status) && next == nullptr) FailWithStatus(status, url);
    if ((inspect && inspect()) || HasContent(status)) return;
    url = next;
  }
  Fail(weft_status_file_unreadable, "the server redirects more than ", kMaxRedirects, " times");
}

void HttpClient::Send(const std::string& url, const Sink& sink, size_t offset) {
  CURL* curl = curl_.get();
  Receiver receiver{curl, sink, offset};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER,
                   GetsToken(url) ? settings_.token.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_RANGE, offset > 0 ? Concat(offset, "-").c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  CURLcode result = curl_easy_perform(curl);
  for (const auto pause : kRetryPauses) {
    if (receiver.received != 0 || !MayPass(result, Info<long>(curl, CURLINFO_RESPONSE_CODE))) break;
    std::this_thread::sleep_for(pause);
    result = curl_easy_perform(curl);
  }
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (receiver.failure) std::rethrow_exception(receiver.failure);
  if (result != CURLE_OK) {
    Fail(weft_status_file_unreadable, "the transfer failed: ",
         Abridged(detail[0] != '\0' ? detail.data() : curl_easy_strerror(result)));
  }
}

void HttpClient::FailWithStatus(long status, const std::string& url) const {
  const std::optional<std::string> message = Header("X-Error-Message");
  Fail(weft_status_file_unreadable,
       Explain(status, GetsToken(url), Header("X-Error-Code") == "GatedRepo",
               Info<curl_off_t>(curl_.get(), CURLINFO_RETRY_AFTER)),
       " (HTTP ", status, IsEndpoint(url) ? "" : " from another host",
       message ? ": " + Abridged(*message) : "", ")");
}

}  // namespace weft
