#include "src/text/json_tokenizer.h"

#include <filesystem>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/metadata.h"
#include "src/files/printable.h"
#include "src/text/bpe_tokenizer.h"
#include "src/text/json_pipeline.h"

namespace weft {
namespace {

// A file lists its tokens in any order, and some of them twice.
class EntryList {
 public:
  struct Entry {
    std::string_view text;
    TokenKind kind = TokenKind::kSpare;  // kPiece marks any spelled text.
  };

  explicit EntryList(std::string path) : path_(std::move(path)) {}

  Entry& At(size_t id) {
    RequireValid(id < kMaxVocabularySize, path_, ": the token id ", id, " is too large");
    if (id >= entries_.size()) entries_.resize(id + 1);
    return entries_[id];
  }

  Vocabulary ToVocabulary(Alphabet alphabet) const {
    Vocabulary vocabulary;
    for (const auto& [text, kind] : entries_) {
      if (kind == TokenKind::kPiece) {
        AddSpelled(vocabulary, text, alphabet);
      } else {
        vocabulary.Add(text, kind);
      }
    }
    return vocabulary;
  }

 private:
  std::string path_;
  std::vector<Entry> entries_;
};

void CheckModel(const Metadata& model) {
  if (model.Get<std::string_view>("type", "BPE") != "BPE") RefuseSetting(model, "model", "type");
  if (!model.IsArray("merges")) {
    Fail(weft_status_unsupported_parameter, model.path(),
         ": a model without a list of merges is not supported");
  }
  if (model.Get("dropout", 0.0) != 0) RefuseSetting(model, "model", "dropout");
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.Get<std::string_view>(key, "").empty()) RefuseSetting(model, "model", key);
  }
}

void ReadModelOptions(const Metadata& model, BpeDefinition& definition) {
  const bool is_byte_level = definition.merges.alphabet == Alphabet::kByteLevel;
  const bool falls_back = model.Get("byte_fallback", false);
  if (!is_byte_level && !falls_back) {
    Fail(weft_status_unsupported_parameter, model.path(),
         ": SentencePiece without byte_fallback is not supported");
  }
  definition.drops_unknown_bytes = !falls_back && !model.Has("unk_token");
  definition.keeps_whole_words = model.Get("ignore_merges", false);
}

void ReadPieces(const Metadata& model, EntryList& entries) {
  const auto pieces = model.Get<Metadata>("vocab");
  for (const auto& [spelling, id] : pieces.json().get_ref<const nlohmann::json::object_t&>()) {
    if (!id.is_number_unsigned()) {
      Fail(weft_status_file_invalid, model.path(), ": the token ", Quoted(spelling),
           " has no valid id");
    }
    entries.At(id.get<size_t>()) = {spelling, TokenKind::kPiece};
  }
}

AddedToken ReadAddedToken(const Metadata& added, EntryList& entries) {
  const auto text = added.Get<std::string_view>("content");
  for (const std::string_view key : {"single_word", "lstrip", "rstrip"}) {
    if (added.Get(key, false)) RefuseSetting(added, Concat("the added token ", Quoted(text)), key);
  }
  const auto id = added.Get<size_t>("id");
  const bool is_control = added.Get("special", false);
  EntryList::Entry& entry = entries.At(id);
  if (is_control || entry.text != text) {
    entry = {text, is_control ? TokenKind::kControl : TokenKind::kLiteral};
  }
  return {text, static_cast<Token>(id), added.Get("normalized", !is_control)};
}

MergeRules::Pair ReadMerge(const nlohmann::json& merge) {
  if (merge.is_string()) return ParseMergePair(merge.get_ref<const std::string&>());
  if (!merge.is_array() || merge.size() != 2 || !merge[0].is_string() || !merge[1].is_string()) {
    Fail(weft_status_file_invalid, "a merge is neither a string nor a pair of strings");
  }
  return {merge[0].get_ref<const std::string&>(), merge[1].get_ref<const std::string&>()};
}

std::optional<Metadata> FindCompanion(std::filesystem::path path, std::string_view name) {
  std::error_code counts_as_absent;
  if (path.filename() != "tokenizer.json" ||
      !std::filesystem::exists(path.replace_filename(name), counts_as_absent)) {
    return std::nullopt;
  }
  return Metadata::FromJsonFile(path);
}

// A token is given as its text, or as an object that holds the text.
void ReadEndName(const Metadata& config, BpeDefinition& definition) {
  if (!config.Has("eos_token")) return;
  const auto name = config.json()["eos_token"].is_object()
                        ? config.Get<Metadata>("eos_token").Get<std::string_view>("content")
                        : config.Get<std::string_view>("eos_token");
  for (const AddedToken& added : definition.added_tokens) {
    if (added.text == name) definition.vocabulary.AddEndToken(added.token);
  }
}

void ReadEndIds(const Metadata& config, Vocabulary& vocabulary) {
  constexpr std::string_view kKey = "eos_token_id";
  if (!config.Has(kKey)) return;
  const auto ids = config.IsArray(kKey) ? config.Get<std::vector<int64_t>>(kKey)
                                        : std::vector{config.Get<int64_t>(kKey)};
  for (const int64_t id : ids) {
    // A model with a smaller vocabulary often keeps the default id of its family.
    if (static_cast<size_t>(id) < vocabulary.size()) vocabulary.AddEndToken(id);
  }
}

void ReadEndTokens(const std::string& path, BpeDefinition& definition) {
  if (const auto config = FindCompanion(path, "tokenizer_config.json")) {
    ReadEndName(*config, definition);
  }
  auto config = FindCompanion(path, "generation_config.json");
  if (!config) config = FindCompanion(path, "config.json");
  if (config) ReadEndIds(*config, definition.vocabulary);
  definition.vocabulary.AddEndTokensByName();
}

}  // namespace

std::unique_ptr<Tokenizer> LoadJsonTokenizer(const std::string& path) {
  const Metadata file = Metadata::FromJsonFile(path);
  RequireValid(file.Has("model"), path, ": this JSON file is not a tokenizer");
  const auto model = file.Get<Metadata>("model");
  CheckModel(model);
  BpeDefinition definition;
  EntryList entries(path);
  ReadPieces(model, entries);
  for (const Metadata& added : file.Get<std::vector<Metadata>>("added_tokens", {})) {
    definition.added_tokens.push_back(ReadAddedToken(added, entries));
  }
  ReadPipeline(file, definition);
  ReadModelOptions(model, definition);
  definition.vocabulary = entries.ToVocabulary(definition.merges.alphabet);
  ReadEndTokens(path, definition);
  const std::optional<size_t> begin = ReadBeginId(file);
  return WithContext(
      [&] {
        if (begin) definition.vocabulary.SetBeginToken(*begin);
        for (const auto& merge : model.json()["merges"]) {
          definition.merges.pairs.push_back(ReadMerge(merge));
        }
        return MakeBpeTokenizer(std::move(definition));
      },
      path);
}

}  // namespace weft
