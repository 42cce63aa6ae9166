#include "cli/hub/hash.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <memory>
#include <span>

#include "src/base/error.h"

namespace weft {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

std::string HexDigest(const EVP_MD* method, std::string_view prefix, std::string_view contents) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  const bool succeeded = context && EVP_DigestInit(context.get(), method) == 1 &&
                         EVP_DigestUpdate(context.get(), prefix.data(), prefix.size()) == 1 &&
                         EVP_DigestUpdate(context.get(), contents.data(), contents.size()) == 1 &&
                         EVP_DigestFinal(context.get(), digest.data(), &size) == 1;
  if (!succeeded) Fail(weft_status_file_unreadable, "OpenSSL cannot compute the file's hash");
  std::string text;
  for (const unsigned char byte : std::span(digest).first(size)) {
    text += {kHexDigits[byte / 16], kHexDigits[byte % 16]};
  }
  return text;
}

}  // namespace

bool MatchesEtag(std::string_view contents, const std::string& etag) {
  if (etag.find_first_not_of(kHexDigits) != std::string::npos) return true;
  if (etag.size() == size_t{2} * SHA256_DIGEST_LENGTH)
    return HexDigest(EVP_sha256(), "", contents) == etag;
  if (etag.size() != size_t{2} * SHA_DIGEST_LENGTH) return true;
  return HexDigest(EVP_sha1(), Concat("blob ", contents.size()) + '\0', contents) == etag;
}

}  // namespace weft
