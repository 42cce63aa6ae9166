// Finds out what kind of tokenizer a path or a model holds.
#include <algorithm>
#include <filesystem>
#include <system_error>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/mapped_file.h"
#include "src/files/model_file.h"
#include "src/text/gguf_tokenizer.h"
#include "src/text/json_tokenizer.h"
#include "src/text/tokenizer.h"
#include "src/text/world_tokenizer.h"

namespace weft {
namespace {

constexpr std::string_view kJsonName = "tokenizer.json";

// Skips a byte-order mark and blank space.
std::string_view SkipToContent(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

}  // namespace

std::unique_ptr<Tokenizer> LoadTokenizer(const ModelFile& model) {
  if (model.container() == Container::kGguf) return LoadGgufTokenizer(model.metadata());
  if (model.container() != Container::kSafetensors) return nullptr;
  const std::optional<std::string> path = model.FindCompanion(kJsonName);
  return path ? LoadJsonTokenizer(*path) : nullptr;
}

std::unique_ptr<Tokenizer> LoadTokenizer(const std::string& path) {
  std::filesystem::path location(path);
  std::error_code reported_on_opening;
  if (std::filesystem::is_directory(location, reported_on_opening)) {
    if (!std::filesystem::exists(location / kJsonName, reported_on_opening)) return nullptr;
    return LoadJsonTokenizer(location / kJsonName);
  }
  if (location.filename() == "tokenizer_config.json") {
    return LoadJsonTokenizer(location.replace_filename(kJsonName));
  }
  const MappedFile file(path);
  if (DetectContainer(file.text())) return nullptr;
  const std::string_view content = SkipToContent(file.text());
  if (content.starts_with('{')) return LoadJsonTokenizer(path);
  if (LooksLikeWorldVocabulary(content)) {
    return WithContext([&] { return MakeWorldTokenizer(ParseWorldVocabulary(content)); }, path);
  }
  WithContext([&] { RefuseKnownForeignFile(file.text()); }, path);
  Fail(weft_status_file_invalid, path,
       ": not a tokenizer.json, an RWKV World vocabulary or a GGUF file");
}

}  // namespace weft
