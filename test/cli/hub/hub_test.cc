#include "cli/hub/hub.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <future>
#include <map>
#include <optional>
#include <set>

#include "test/cli/hub/mock_server.h"
#include "test/files/failures.h"
#include "test/files/paths.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kModel = "hf:owner/name";
constexpr const char* kWeights = "0123456789abcdefghij";

// The hashes are those of sha256sum and git hash-object. Other contents get an ETag that is no
// hash.
std::string Etag(const std::string& contents) {
  if (contents == kWeights)
    return "6bc14bdc4517a7a682c6910de2e2946eb8e1ecd04090728fef6d092a7ceb62c5";
  if (contents == "{}") return "9e26dfeeb6e641a33dae4961196235bdb965b21b";
  return Concat(std::hash<std::string>()(contents));
}

// Like the real hub, the mock redirects JSON files within itself and others to a second server.
class HubTest : public testing::Test {
 protected:
  HubTest() {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HF_TOKEN",
          "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
          "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DISABLE_SYMLINKS"}) {
      unsetenv(name);
    }
    setenv("HOME", home.c_str(), 1);
    setenv("HF_ENDPOINT", (hub.url() + "/").c_str(), 1);
    setenv("HF_HUB_DOWNLOAD_TIMEOUT", "120", 1);  // Far beyond any stall of a busy machine.
    setenv("no_proxy", "*", 1);
  }

  Response AnswerAsHub(const Request& request) {
    if (refusal && request.path.starts_with(refused_paths)) return *refusal;
    if (request.path == "/api/models/owner/name/revision/main") {
      std::string list;
      for (const auto& file : files) {
        list += Concat(list.empty() ? "" : ",", R"({"rfilename": ")", file.first, "\"}");
      }
      return {.body = Concat(R"({"sha": ")", commit, R"(", "siblings": [)", list, "]}")};
    }
    for (const auto& [name, contents] : files) {
      const std::string escaped = name == "q4/a b#.gguf" ? "q4/a%20b%23.gguf" : name;
      const std::string etag = forged_etag.value_or(Etag(contents));
      if (request.path == "/small/" + name) {
        return {.body = contents, .headers = "ETag: W/\"" + etag + "\"\r\n"};
      }
      if (request.path != Concat("/owner/name/resolve/", commit, "/", escaped)) continue;
      if (name.ends_with(".json")) return {307, "moved", "Location: /small/" + name + "\r\n"};
      return {
          302, "moved",
          Concat("Location: ", storage.url(), "/", etag, "\r\nETag: \"other\"\r\nx-linked-etag: \"",
                 etag, "\"\r\nx-linked-size: ", contents.size(), "\r\n")};
    }
    return {.status = 404};
  }

  Response AnswerAsStorage(const Request& request) {
    if (!storage_replies.empty()) {
      Response reply = storage_replies.front();
      storage_replies.erase(storage_replies.begin());
      return reply;
    }
    Response response{.cut_after = cut_after};
    for (const auto& file : files) {
      if (request.path == "/" + Etag(file.second))
        response.body = forged_body.value_or(file.second);
    }
    const std::string range = request.Header("Range");
    if (range.empty() || !honours_ranges) return response;
    const size_t start = std::stoul(range.substr(range.find('=') + 1));
    response.status = 206;
    response.headers = Concat("Content-Range: bytes ", start, "-", response.body.size() - 1, "/",
                              response.body.size(), "\r\n");
    response.body.erase(0, start);
    return response;
  }

  std::vector<std::string> TakeStorageRanges() {
    std::vector<std::string> ranges;
    for (const Request& request : storage.TakeRequests()) ranges.push_back(request.Header("Range"));
    return ranges;
  }

  static std::string FetchWeights() {
    return ReadFile(ResolveModelPath(kModel) + "/model.safetensors");
  }

  static void ExpectRefused(const std::string& model, const std::string& cause,
                            weft_status status = weft_status_file_unreadable) {
    ExpectFailure([&] { ResolveModelPath(model); }, status, model, cause);
  }

  const std::string home = MakeTemporaryFolder();
  const std::string cached = home + "/.cache/huggingface/hub/models--owner--name";
  const std::string blob = cached + "/blobs/" + Etag(kWeights);
  std::string commit = std::string(40, 'a');
  std::map<std::string, std::string> files = {{"config.json", "{}"},
                                              {"tokenizer.json", "[]"},
                                              {"model.safetensors", kWeights},
                                              {"pytorch_model.bin", "unused"}};
  std::optional<Response> refusal;
  std::string refused_paths = "/";
  std::vector<Response> storage_replies;  // These come before the usual ones.
  std::optional<std::string> forged_etag;
  std::optional<std::string> forged_body;
  size_t cut_after = std::string::npos;
  bool honours_ranges = true;
  MockServer storage{[this](const Request& request) { return AnswerAsStorage(request); }};
  MockServer hub{[this](const Request& request) { return AnswerAsHub(request); }};
};

TEST_F(HubTest, LeavesPathsAlone) {
  EXPECT_EQ(ResolveModelPath("models/hf:x"), "models/hf:x");
  EXPECT_THAT(hub.TakeRequests(), IsEmpty());
}

TEST_F(HubTest, DownloadsWhatAModelNeedsOnce) {
  const std::string folder = ResolveModelPath(kModel);
  EXPECT_EQ(folder, cached + "/snapshots/" + commit);
  EXPECT_EQ(ReadFile(cached + "/refs/main"), commit);
  EXPECT_EQ(ReadFile(cached + "/../CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n");
  EXPECT_EQ(fs::read_symlink(folder + "/model.safetensors"), "../../blobs/" + Etag(kWeights));
  EXPECT_EQ(fs::read_symlink(folder + "/config.json"), "../../blobs/" + Etag("{}"));
  EXPECT_EQ(ReadFile(folder + "/tokenizer.json"), "[]");
  EXPECT_FALSE(fs::exists(folder + "/pytorch_model.bin"));
  hub.TakeRequests();
  EXPECT_EQ(FetchWeights(), kWeights);
  EXPECT_EQ(hub.TakeRequests().size(), 1);
}

TEST_F(HubTest, NewCommitReusesUnchangedFiles) {
  ResolveModelPath(kModel);
  commit = std::string(40, 'b');
  files["config.json"] = "{ }";
  EXPECT_EQ(ReadFile(ResolveModelPath(kModel) + "/config.json"), "{ }");
  EXPECT_EQ(ReadFile(cached + "/refs/main"), commit);
  EXPECT_EQ(storage.TakeRequests().size(), 1);
}

TEST_F(HubTest, DownloadsShardsAndNeedsThemAllOffline) {
  files.erase("model.safetensors");
  files["model.safetensors.index.json"] = R"({"weight_map": {"a": "1.st", "b": "2.st"}})";
  files["1.st"] = "one";
  files["2.st"] = "two";
  const std::string folder = ResolveModelPath(kModel);
  EXPECT_EQ(ReadFile(folder + "/1.st") + ReadFile(folder + "/2.st"), "onetwo");
  setenv("HF_HUB_OFFLINE", "1", 1);
  EXPECT_EQ(ResolveModelPath(kModel), folder);
  fs::remove(folder + "/2.st");
  ExpectRefused(kModel, "HF_HUB_OFFLINE is set");
}

TEST_F(HubTest, DownloadsANamedFileAndListsTheChoices) {
  files = {{"q4/a b#.gguf", "four"}, {"q8.gguf", "eight"}};
  EXPECT_EQ(ReadFile(ResolveModelPath("hf:owner/name/q4/a b#.gguf")), "four");
  ExpectRefused(kModel, "hf:OWNER/NAME/FILE: q4/a b#.gguf, q8.gguf");
  ExpectRefused("hf:owner/name/q5.gguf", "has no file 'q5.gguf'; name one of its models");
}

TEST_F(HubTest, NamedSafetensorsFileComesWithItsConfig) {
  const fs::path file = ResolveModelPath("hf:owner/name/model.safetensors");
  EXPECT_EQ(ReadFile(file.parent_path() / "config.json"), "{}");
}

TEST_F(HubTest, DownloadsWhatEachKindOfModelNeeds) {
  using Names = std::set<std::string>;
  const auto expect_fetched = [&](const char* file, const Names& needed, const Names& unused) {
    ++commit[0];
    files.clear();
    for (const Names& names : {needed, unused}) {
      for (const std::string& name : names) {
        files[name] =
            name.ends_with("index.json") ? R"({"weight_map": {"a": "1.bin", "b": "2.bin"}})" : name;
      }
    }
    const std::string path = ResolveModelPath(Concat(kModel, file));
    Names fetched;
    for (const auto& entry : fs::directory_iterator(cached + "/snapshots/" + commit))
      fetched.insert(entry.path().filename());
    EXPECT_EQ(fetched, needed);
    refusal = {.status = 429};
    EXPECT_EQ(ResolveModelPath(Concat(kModel, file)), path);
    fs::remove(Concat(cached, "/snapshots/", commit, "/", *needed.begin()));
    ExpectRefused(Concat(kModel, file), "HTTP 429");
    refusal.reset();
  };
  expect_fetched("",
                 {"config.json", "generation_config.json", "model.safetensors", "tokenizer.json",
                  "tokenizer_config.json"},
                 {"README.md", "tokenizer.model"});
  const Names sharded = {"1.bin",
                         "2.bin",
                         "config.json",
                         "chat_template.jinja",
                         "pytorch_model.bin.index.json",
                         "tokenizer.model"};
  expect_fetched("", sharded, {"3.bin"});
  expect_fetched("/2.bin", sharded, {"3.bin"});
  expect_fetched("/m-00002-of-00002.gguf", {"m-00001-of-00002.gguf", "m-00002-of-00002.gguf"},
                 {"config.json", "n.gguf"});
  expect_fetched("/m.pth", {"m.pth", "rwkv_vocab_v20230424.txt"}, {"n.pth"});
}

TEST_F(HubTest, ChecksTheHashOfLargeAndSmallFiles) {
  forged_body = std::string(20, 'x');
  ExpectRefused(kModel, "model.safetensors: the download is damaged", weft_status_file_invalid);
  EXPECT_FALSE(fs::exists(blob));
  forged_body.reset();
  WriteFile(blob + ".incomplete", "bad");
  TakeStorageRanges();
  EXPECT_EQ(FetchWeights(), kWeights);
  EXPECT_THAT(TakeStorageRanges(), ElementsAre("bytes=3-", ""));

  files["new.json"] = "[]";
  forged_etag = std::string(40, 'f');
  ExpectRefused("hf:owner/name/new.json", "the download is damaged", weft_status_file_invalid);
}

TEST_F(HubTest, CachedModelNeedsNoHub) {
  const std::string folder = ResolveModelPath(kModel);
  refusal = {.status = 503};
  EXPECT_EQ(ResolveModelPath(kModel), folder);
  hub.TakeRequests();
  setenv("HF_HUB_OFFLINE", "true", 1);
  EXPECT_EQ(ResolveModelPath(kModel), folder);
  EXPECT_EQ(ResolveModelPath("hf:owner/name/config.json"), folder + "/config.json");
  ExpectRefused("hf:owner/other", "HF_HUB_OFFLINE is set");
  unsetenv("HF_HUB_OFFLINE");
  setenv("TRANSFORMERS_OFFLINE", "1", 1);
  EXPECT_EQ(ResolveModelPath(kModel), folder);
  EXPECT_THAT(hub.TakeRequests(), IsEmpty());
}

// Anyone may list a gated model, but its files need a token.
TEST_F(HubTest, CachedModelServesIfItsNewCommitCannotBeHad) {
  const std::string folder = ResolveModelPath(kModel);
  ++commit[0];
  refusal = {.status = 401, .headers = "X-Error-Code: GatedRepo\r\n"};
  refused_paths = "/owner/name/resolve/";
  testing::internal::CaptureStderr();
  EXPECT_EQ(ResolveModelPath(kModel), folder);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("using the cached owner/name: .*gated.*set HF_TOKEN"));
}

TEST_F(HubTest, TriesAgainAfterPassingTroubleButNotForever) {
  storage_replies = {{.status = 503}, {.body = kWeights, .cut_after = 0}};
  EXPECT_EQ(FetchWeights(), kWeights);
  EXPECT_EQ(storage.TakeRequests().size(), 3);
  storage_replies.assign(9, {.status = 502});
  ExpectRefused("hf:owner/name/pytorch_model.bin", "HTTP 502 from another host");
  EXPECT_EQ(storage.TakeRequests().size(), 3);
}

TEST_F(HubTest, RefusesAnotherRangeThanTheOneAskedFor) {
  files["model.safetensors"] = "abcdef";  // Its ETag is no hash.
  WriteFile(Concat(cached, "/blobs/", Etag("abcdef"), ".incomplete"), "abc");
  storage_replies = {{206, "abc", "Content-Range: bytes 0-2/6\r\n"}};
  ExpectRefused(kModel, "another part of the file", weft_status_file_invalid);
  EXPECT_EQ(FetchWeights(), "abcdef");
}

TEST_F(HubTest, KeepsTheHubsHashIfOnlyTheStorageGivesTheSize) {
  refused_paths = Concat("/owner/name/resolve/", commit, "/model.safetensors");
  refusal = {302, "",
             Concat("Location: ", storage.url(), "/", Etag(kWeights),
                    "\r\nX-Linked-ETag: ", Etag(kWeights), "\r\n")};
  EXPECT_EQ(FetchWeights(), kWeights);
  EXPECT_EQ(ReadFile(blob), kWeights);
}

TEST_F(HubTest, WorksWithoutLinksAndKeepsThoseOfOlderSnapshots) {
  const std::string old_config = ResolveModelPath("hf:owner/name/config.json");
  ++commit[0];
  setenv("HF_HUB_DISABLE_SYMLINKS", "1", 1);
  const std::string folder = ResolveModelPath(kModel);
  for (const auto& entry : fs::directory_iterator(folder)) EXPECT_FALSE(entry.is_symlink());
  EXPECT_EQ(ReadFile(folder + "/model.safetensors") + ReadFile(folder + "/config.json"),
            Concat(kWeights, "{}"));
  EXPECT_EQ(ReadFile(old_config), "{}");
  EXPECT_FALSE(fs::exists(blob));
}

TEST_F(HubTest, ResumesBrokenTransfers) {
  WriteFile(blob + ".incomplete", "012");
  cut_after = 7;
  EXPECT_EQ(FetchWeights(), kWeights);
  EXPECT_THAT(TakeStorageRanges(), ElementsAre("bytes=3-", "bytes=10-", "bytes=17-"));
  EXPECT_FALSE(fs::exists(blob + ".incomplete"));
}

TEST_F(HubTest, StartsOverIfTheServerIgnoresRanges) {
  WriteFile(blob + ".incomplete", "012");
  honours_ranges = false;
  EXPECT_EQ(FetchWeights(), kWeights);
}

TEST_F(HubTest, StartsOverIfTheUnfinishedCopyIsTooLong) {
  WriteFile(blob + ".incomplete", std::string(100, 'x'));
  EXPECT_EQ(FetchWeights(), kWeights);
}

TEST_F(HubTest, FileThatIsNotWholeNeverGetsItsName) {
  cut_after = 0;
  ExpectRefused(kModel, "model.safetensors: the transfer failed");
  cut_after = std::string::npos;
  forged_body = "01234";
  ExpectRefused(kModel, "only 5 of 20 bytes", weft_status_file_invalid);
  forged_body = std::string(21, 'x');
  ExpectRefused(kModel, "more than the 20 bytes", weft_status_file_invalid);
  EXPECT_FALSE(fs::exists(blob));
  EXPECT_FALSE(fs::exists(cached + "/refs/main"));
  forged_body.reset();
  EXPECT_EQ(FetchWeights(), kWeights);
}

TEST_F(HubTest, DownloadsAtOnceShareOneTransfer) {
  ResolveModelPath("hf:owner/name/config.json");
  auto other = std::async(std::launch::async, FetchWeights);
  EXPECT_EQ(FetchWeights(), kWeights);
  EXPECT_EQ(other.get(), kWeights);
  EXPECT_EQ(storage.TakeRequests().size(), 1);
}

TEST_F(HubTest, OnlyTheHubSeesTheToken) {
  const auto tokens_seen = [](MockServer& server) {
    std::set<std::string> tokens;
    for (const Request& request : server.TakeRequests())
      tokens.insert(request.Header("Authorization"));
    return tokens;
  };
  WriteFile(home + "/.cache/huggingface/token", "stored\r\n");
  ResolveModelPath(kModel);
  EXPECT_THAT(tokens_seen(hub), ElementsAre("Bearer stored"));
  EXPECT_THAT(tokens_seen(storage), ElementsAre(""));
  setenv("HF_TOKEN", "given\n", 1);
  ResolveModelPath(kModel);
  EXPECT_THAT(tokens_seen(hub), ElementsAre("Bearer given"));
  // This address of the other server starts with all of the endpoint's.
  refusal = {302, "", Concat("Location: ", hub.url(), "@", storage.url().substr(7), "/\r\n")};
  ResolveModelPath(kModel);
  EXPECT_THAT(tokens_seen(storage), ElementsAre(""));
  refusal.reset();
  hub.TakeRequests();
  setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", 1);
  ResolveModelPath(kModel);
  EXPECT_THAT(tokens_seen(hub), ElementsAre(""));
}

TEST_F(HubTest, EachCacheVariableOverridesTheOneBefore) {
  for (const auto& [variable, below] :
       {std::pair{"XDG_CACHE_HOME", "/huggingface/hub"}, std::pair{"HF_HOME", "/hub"},
        std::pair{"HF_HUB_CACHE", ""}}) {
    setenv(variable, Concat("~/", variable).c_str(), 1);
    EXPECT_THAT(ResolveModelPath(kModel),
                testing::StartsWith(Concat(home, "/", variable, below, "/models--owner--name/")));
  }
  setenv("HF_HUB_CACHE", "$HOME/${no_proxy}/$WEFT_UNSET/${HOME/$", 1);
  EXPECT_THAT(ResolveModelPath(kModel),
              testing::StartsWith(home + "/*/$WEFT_UNSET/${HOME/$/models--"));
  setenv("HF_HUB_CACHE", WriteTemporaryFile("plain", "").c_str(), 1);
  ExpectRefused(kModel, "cannot use the cache");
}

TEST_F(HubTest, ExplainsRefusals) {
  for (const auto& [status, cause] :
       {std::pair{401, "private or gated and needs HF_TOKEN"},
        std::pair{403, "accept the model's terms"}, std::pair{404, "no such repository"},
        std::pair{429, "too many requests"}}) {
    refusal = {.status = status};
    ExpectRefused(kModel, cause);
  }
  refusal = {.status = 429, .headers = "Retry-After: 42\r\n"};
  ExpectRefused(kModel, "wait 42 seconds");
  refusal = {.status = 404, .body = std::string(2 << 20, 'x')};
  ExpectRefused(kModel, "the transfer failed");
  setenv("HF_TOKEN", "old", 1);
  refusal = {.status = 401};
  ExpectRefused(kModel, "the token is wrong");
  refusal = {.status = 500, .headers = "X-Error-Message: \x1b[2Jbusy\r\n"};
  ExpectRefused(kModel, R"((HTTP 500: \x1b[2Jbusy))");
  refusal = {.status = 302, .headers = "Location: /again\r\n"};
  ExpectRefused(kModel, "redirects more than");
  refusal = {.body = "<html>"};
  ExpectRefused(kModel, "the hub's reply: invalid JSON", weft_status_file_invalid);
}

TEST_F(HubTest, NamesCannotLeaveTheCache) {
  for (const char* model : {"hf:", "hf:name", "hf:../name", "hf:owner/a--b", "hf:owner/name/../x",
                            "hf:owner/name//x", "hf:owner/name?x"}) {
    ExpectRefused(model, "expected hf:OWNER/NAME", weft_status_invalid_parameter);
  }
  files.erase("model.safetensors");
  files["model.safetensors.index.json"] = R"({"weight_map": {"a": "../../../x"}})";
  files["../../../x"] = "outside";
  ExpectRefused(kModel, "not a plain file name", weft_status_file_invalid);
  forged_etag = "../../x";
  ExpectRefused("hf:owner/name/pytorch_model.bin", "where a hash is expected",
                weft_status_file_invalid);
  commit = "../..";
  ExpectRefused(kModel, "where a hash is expected", weft_status_file_invalid);
}

}  // namespace
}  // namespace weft
