#include "cli/hub/hub.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string_view>

#include "cli/hub/cache.h"
#include "cli/hub/model_files.h"
#include "cli/hub/remote.h"
#include "cli/hub/settings.h"
#include "cli/terminal/print.h"
#include "src/base/error.h"
#include "src/files/gguf.h"
#include "src/files/printable.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "hf:";

struct HubName {
  std::string owner;
  std::string name;
  std::string file;  // Empty for a whole model folder.

  std::string id() const { return owner + "/" + name; }
  fs::path In(const fs::path& snapshot) const { return file.empty() ? snapshot : snapshot / file; }
};

HubName ParseName(std::string_view text) {
  const auto take_part = [&] {
    std::string part(text.substr(0, text.find('/')));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
  };
  HubName model{take_part(), take_part(), std::string(text)};
  Require(IsHubName(model.owner) && IsHubName(model.name) &&
              (model.file.empty() || StaysInside(model.file)),
          "expected hf:OWNER/NAME or hf:OWNER/NAME/FILE");
  return model;
}

// Returns false if a folder is asked for and there is none.
bool Obtain(const HubName& model, const FileSource& source) {
  if (model.file.empty()) return ObtainFolder(source);
  ObtainFile(source, model.file);
  return true;
}

// Other programs leave snapshots that hold only some files.
std::optional<fs::path> FindInCache(const HubName& model, const CachedRepository& cache) {
  const std::optional<fs::path> snapshot = cache.FindMainSnapshot();
  if (!snapshot) return std::nullopt;
  bool whole = true;
  const auto holds = [&](const std::string& name) { return fs::exists(*snapshot / name); };
  const auto find = [&](const std::string& name) {
    whole = whole && holds(name);
    return *snapshot / name;
  };
  return Obtain(model, {holds, find}) && whole ? std::optional(model.In(*snapshot)) : std::nullopt;
}

bool StartsModel(const std::string& file) {
  const std::vector<std::string> parts = gguf::PartPaths(file);
  return file.ends_with(".pth") || (file.ends_with(".gguf") && (parts.empty() || parts[0] == file));
}

// Fails with `problem`, and the files that could be named instead.
[[noreturn]] void FailWithChoices(const RemoteRepository& remote, const std::string& problem) {
  constexpr size_t kLongestList = 800;
  std::string choices;
  for (const std::string& file : remote.files()) {
    if (!StartsModel(file)) continue;
    choices += choices.empty() ? "; name one of its models, as hf:OWNER/NAME/FILE: " : ", ";
    if (choices.size() > kLongestList) {
      choices += "...";
      break;
    }
    choices += Abridged(file);
  }
  Fail(weft_status_file_unreadable, problem, choices);
}

// Brings files of the listed commit into the cache.
class Fetcher {
 public:
  Fetcher(RemoteRepository& remote, const CachedRepository& cache)
      : remote_(remote), cache_(cache), snapshot_(cache.Snapshot(remote.commit())) {}

  fs::path Fetch(const HubName& model) {
    const FileSource source = {[&](const std::string& name) { return Lists(name); },
                               [&](const std::string& name) { return FetchFile(name); }};
    if (!Obtain(model, source)) FailWithChoices(remote_, "the repository is no model folder");
    cache_.SetMain(remote_.commit());  // Last, so that the old commit serves until now.
    return model.In(snapshot_);
  }

 private:
  bool Lists(const std::string& name) const { return remote_.files().contains(name); }

  fs::path FetchFile(const std::string& name) {
    if (!Lists(name) || !StaysInside(name)) {
      FailWithChoices(remote_, "the repository has no file " + Quoted(name));
    }
    const auto add = [&] {
      const RemoteFile file = remote_.Describe(name);
      cache_.Add(snapshot_ / name, file.etag,
                 [&](const fs::path& unfinished) { remote_.Download(file, unfinished); });
    };
    if (!fs::exists(snapshot_ / name)) WithContext(add, name);
    return snapshot_ / name;
  }

  RemoteRepository& remote_;
  const CachedRepository& cache_;
  fs::path snapshot_;
};

auto UsingCache(const auto& action) {
  try {
    return action();
  } catch (const fs::filesystem_error& error) {
    Fail(weft_status_file_unreadable, "cannot use the cache at ", error.path1().string(), ": ",
         error.code().message());
  }
}

fs::path Update(const HubName& model, const HubSettings& settings, const CachedRepository& cache) {
  if (settings.offline) {
    Fail(weft_status_file_unreadable,
         "TRANSFORMERS_OFFLINE or HF_HUB_OFFLINE is set, and the model is not in ",
         settings.cache.string());
  }
  RemoteRepository remote(settings, model.id());
  return UsingCache([&] { return Fetcher(remote, cache).Fetch(model); });
}

fs::path Resolve(const HubName& model) {
  const HubSettings settings = HubSettings::FromEnvironment();
  const CachedRepository cache(settings, model.owner, model.name);
  try {
    return Update(model, settings, cache);
  } catch (const Error& error) {
    const std::optional<fs::path> cached = UsingCache([&] { return FindInCache(model, cache); });
    if (!cached) throw;
    if (!settings.offline) Note(Concat("using the cached ", model.id(), ": ", error.what()));
    return *cached;
  }
}

}  // namespace

std::string ResolveModelPath(const std::string& model) {
  if (!model.starts_with(kScheme)) return model;
  return WithContext([&] { return Resolve(ParseName(model.substr(kScheme.size()))); },
                     Printable(model));
}

}  // namespace weft
