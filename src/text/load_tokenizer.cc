// Finds out what kind of tokenizer a path or a model holds.
#include <algorithm>
#include <filesystem>
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/mapped_file.h"
#include "src/files/model_file.h"
#include "src/files/model_folder.h"
#include "src/text/bpe_tokenizer.h"
#include "src/text/folder_settings.h"
#include "src/text/readers.h"
#include "src/text/tokenizer.h"
#include "src/text/world_tokenizer.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

// Skips a byte-order mark and blank space.
std::string_view SkipToContent(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

TokenizerDefinition ReadByContent(const MappedFile& file) {
  const std::string& path = file.path();
  WithContext([&] { RequireAtMost(file.text().size(), kMaxMetadataBytes, "the tokenizer's size"); },
              path);
  const std::string_view content = SkipToContent(file.text());
  if (LooksLikeSentencePiece(file.text())) return ReadSentencePiece(file.text(), path);
  if (LooksLikeWorldVocabulary(content)) {
    return WithContext([&] { return ReadWorldVocabulary(content); }, path);
  }
  WithContext([&] { RefuseKnownForeignFile(file.text()); }, path);
  if (content.starts_with('{') || path.ends_with(".json"))
    return ReadJsonTokenizer(file.text(), path);
  Fail(weft_status_file_invalid, path,
       ": not a tokenizer.json, a SentencePiece model, an RWKV World vocabulary or a GGUF file");
}

FoundDefinition ReadFile(const MappedFile& file) {
  TokenizerDefinition definition = ReadByContent(file);
  const fs::path path(file.path());
  if (std::ranges::count(kTokenizerFiles, path.filename().native()) > 0) {
    ReadFolderSettings(path.parent_path(), definition);
  }
  definition.vocabulary.AddEndTokensByName();
  return {std::move(definition), file.path()};
}

std::optional<FoundDefinition> ReadFolder(const fs::path& folder) {
  for (const std::string_view name : kTokenizerFiles) {
    if (IsListed(folder / name)) return ReadFile(MappedFile(folder / name));
  }
  for (const char* name : {"vocab.json", "tekken.json"}) {
    if (!IsListed(folder / name)) continue;
    Fail(weft_status_unsupported_parameter, (folder / name).string(),
         ": this form of tokenizer is not supported; transformers can save it as tokenizer.json");
  }
  return std::nullopt;
}

// RWKV's own files hold no tokenizer, but their size tells which of the two they use.
std::optional<FoundDefinition> ReadBesideRwkv(const ModelFile& model) {
  if (!model.HasTensor("emb.weight")) return std::nullopt;
  const std::vector<size_t>& shape = model.GetTensor("emb.weight").shape;
  const size_t rows = shape.empty() ? 0 : shape[0];
  if (rows != 65536 && rows != 50277 && rows != 50304) return std::nullopt;
  const auto path =
      model.FindCompanion(rows == 65536 ? kWorldVocabularyFile : "20B_tokenizer.json");
  return path ? std::optional(ReadFile(MappedFile(*path))) : std::nullopt;
}

std::unique_ptr<Tokenizer> Make(std::optional<FoundDefinition> found) {
  if (!found) return nullptr;
  const auto make = found->definition.is_world ? MakeWorldTokenizer : MakeBpeTokenizer;
  return WithContext([&] { return make(std::move(found->definition)); }, found->path);
}

}  // namespace

std::optional<FoundDefinition> FindDefinition(const ModelFile& model) {
  const fs::path path(model.path());
  if (model.container() == Container::kHuggingFace) {
    return ReadFolder(IsFolder(path) ? path : path.parent_path());
  }
  if (model.container() != Container::kGguf) return ReadBesideRwkv(model);
  std::optional<TokenizerDefinition> definition = ReadGgufTokenizer(model.metadata());
  if (!definition) return std::nullopt;
  return FoundDefinition{std::move(*definition), path};
}

std::optional<FoundDefinition> FindDefinition(const std::string& path) {
  if (IsFolder(path)) return ReadFolder(path);
  const MappedFile file(path);
  if (fs::path(path).filename() == kTokenizerConfigFile) {
    std::optional<FoundDefinition> found = ReadFolder(fs::path(path).parent_path());
    RequireValid(found.has_value(), path, ": the folder has no tokenizer.json");
    return found;
  }
  if (DetectEncoding(file.text())) return std::nullopt;
  return ReadFile(file);
}

std::unique_ptr<Tokenizer> LoadTokenizer(const ModelFile& model) {
  return Make(FindDefinition(model));
}

std::unique_ptr<Tokenizer> LoadTokenizer(const std::string& path) {
  return Make(FindDefinition(path));
}

}  // namespace weft
