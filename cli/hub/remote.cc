#include "cli/hub/remote.h"

#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "cli/hub/hash.h"
#include "cli/terminal/progress_bar.h"
#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/json.h"
#include "src/files/mapped_file.h"
#include "src/files/metadata.h"

namespace weft {
namespace {

// The hub redirects to large files, and describes them in headers of its own.
constexpr const char* kLinkedEtag = "X-Linked-ETag";
constexpr const char* kLinkedSize = "X-Linked-Size";

constexpr const char* kReply = "the hub's reply";

std::string Unquote(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

size_t ParseSize(const std::string& text) {
  size_t size = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), size);
  RequireValid(result.ec == std::errc(), kReply, " does not give the file's size");
  return size;
}

}  // namespace

RemoteRepository::RemoteRepository(const HubSettings& settings, std::string id)
    : http_(settings), id_(std::move(id)) {
  const std::string body = http_.Read("/api/models/" + id_ + "/revision/main", kMaxJsonBytes);
  const Metadata listing(WithContext([&] { return ParseJson(body); }, kReply), kReply);
  commit_ = listing.Get<std::string>("sha");
  for (const Metadata& file : listing.Get<std::vector<Metadata>>("siblings")) {
    files_.insert(file.Get<std::string>("rfilename"));
  }
}

RemoteFile RemoteRepository::Describe(const std::string& name) {
  std::optional<std::string> etag;
  http_.Head(UrlPath(name), [&] {
    if (!etag) etag = http_.Header(kLinkedEtag);
    return http_.Header(kLinkedSize).has_value();
  });
  return {
      name, Unquote(etag.value_or(http_.Header("ETag").value_or(""))),
      ParseSize(http_.Header(kLinkedSize).value_or(http_.Header("Content-Length").value_or("")))};
}

void RemoteRepository::Download(const RemoteFile& file, const std::filesystem::path& destination) {
  OutputFile output(destination);
  if (output.size() > file.size) output.Clear();
  while (true) {
    // If an earlier run left the damage, a fresh copy mends it.
    const bool is_fresh = output.size() == 0;
    Complete(file, output);
    if (MatchesEtag(MappedFile(destination).text(), file.etag)) return output.Sync();
    output.Clear();
    RequireValid(!is_fresh, "the download is damaged: it does not have the hash ", file.etag);
  }
}

void RemoteRepository::Complete(const RemoteFile& file, OutputFile& output) {
  ProgressBar progress(file.name, file.size);
  const auto store = [&](size_t offset, std::string_view bytes) {
    const bool too_long = offset + bytes.size() > file.size;
    if (offset == 0 || too_long) output.Clear();
    RequireValid(!too_long, "the server sends more than the ", file.size, " bytes announced");
    output.Append(bytes);
    progress.Update(output.size());
  };
  // A broken transfer is taken up again for as long as each attempt gets further.
  while (output.size() < file.size) {
    const size_t before = output.size();
    try {
      http_.Download(UrlPath(file.name), before, store);
    } catch (const Error&) {
      if (output.size() <= before) throw;
    }
    RequireValid(output.size() > before, "the server sends only ", output.size(), " of ", file.size,
                 " bytes");
  }
}

std::string RemoteRepository::UrlPath(const std::string& name) const {
  return Concat("/", id_, "/resolve/", commit_, "/", name);
}

}  // namespace weft
