#include "cli/hub/hub.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <set>
#include <string_view>

#include "cli/hub/cache.h"
#include "cli/hub/remote.h"
#include "cli/hub/settings.h"
#include "src/base/error.h"
#include "src/files/model_folder.h"
#include "src/files/printable.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "hf:";
constexpr std::array kSettingsFiles = {kConfigFile, "generation_config.json", "tokenizer.json",
                                       "tokenizer_config.json"};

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

bool HasWeights(const fs::path& snapshot) {
  if (fs::exists(snapshot / kWeightsFile)) return true;
  if (!fs::exists(snapshot / kShardIndexFile)) return false;
  const std::set<std::string> shards = ReadShardNames(snapshot / kShardIndexFile);
  return std::all_of(shards.begin(), shards.end(),
                     [&](const std::string& shard) { return fs::exists(snapshot / shard); });
}

// Other programs leave snapshots that hold only some files.
std::optional<fs::path> FindInCache(const HubName& model, const CachedRepository& cache) {
  const std::optional<fs::path> snapshot = cache.FindMainSnapshot();
  if (!snapshot) return std::nullopt;
  const bool whole = model.file.empty()
                         ? fs::exists(*snapshot / kConfigFile) && HasWeights(*snapshot)
                         : fs::exists(*snapshot / model.file);
  return whole ? std::optional(model.In(*snapshot)) : std::nullopt;
}

// Fails with `problem`, and the files that could be named instead.
[[noreturn]] void FailWithChoices(const RemoteRepository& remote, const std::string& problem) {
  constexpr size_t kLongestList = 800;
  std::string choices;
  for (const std::string& file : remote.files()) {
    if (!file.ends_with(".gguf")) continue;
    choices += choices.empty() ? "; name one of its GGUF files, as hf:OWNER/NAME/FILE: " : ", ";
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
    if (model.file.empty()) {
      FetchFolder();
    } else {
      FetchFile(model.file);
      if (model.file.ends_with(".safetensors")) FetchSettings(fs::path(model.file).parent_path());
    }
    cache_.SetMain(remote_.commit());  // Last, so that the old commit serves until now.
    return model.In(snapshot_);
  }

 private:
  bool Lists(const std::string& name) const { return remote_.files().contains(name); }

  void FetchFolder() {
    if (!Lists(kWeightsFile) && !Lists(kShardIndexFile)) {
      FailWithChoices(remote_, "the repository has no safetensors model");
    }
    FetchFile(kConfigFile);
    FetchSettings("");
    if (Lists(kWeightsFile)) {
      FetchFile(kWeightsFile);
    } else {
      FetchFile(kShardIndexFile);
      for (const std::string& shard : ReadShardNames(snapshot_ / kShardIndexFile)) FetchFile(shard);
    }
  }

  void FetchSettings(const fs::path& folder) {
    for (const char* name : kSettingsFiles) {
      if (Lists(folder / name)) FetchFile(folder / name);
    }
  }

  void FetchFile(const std::string& name) {
    if (!Lists(name) || !StaysInside(name)) {
      FailWithChoices(remote_, "the repository has no file " + Quoted(name));
    }
    if (fs::exists(snapshot_ / name)) return;
    const auto add = [&] {
      const RemoteFile file = remote_.Describe(name);
      cache_.Add(snapshot_ / name, file.etag,
                 [&](const fs::path& unfinished) { remote_.Download(file, unfinished); });
    };
    WithContext(add, name);
  }

  RemoteRepository& remote_;
  const CachedRepository& cache_;
  fs::path snapshot_;
};

fs::path Resolve(const HubName& model) {
  const HubSettings settings = HubSettings::FromEnvironment();
  const CachedRepository cache(settings.cache, model.owner, model.name);
  std::optional<RemoteRepository> remote;
  try {
    if (settings.offline) {
      Fail(weft_status_file_unreadable, "HF_HUB_OFFLINE is set, and the model is not in ",
           settings.cache.string());
    }
    remote.emplace(settings, model.id());
  } catch (const Error&) {
    if (const std::optional<fs::path> cached = FindInCache(model, cache)) return *cached;
    throw;
  }
  return Fetcher(*remote, cache).Fetch(model);
}

}  // namespace

std::string ResolveModelPath(const std::string& model) {
  if (!model.starts_with(kScheme)) return model;
  const auto resolve = [&] {
    try {
      return Resolve(ParseName(model.substr(kScheme.size())));
    } catch (const fs::filesystem_error& error) {
      Fail(weft_status_file_unreadable, "cannot use the cache at ", error.path1().string(), ": ",
           error.code().message());
    }
  };
  return WithContext(resolve, Printable(model));
}

}  // namespace weft
