// Reads the tokens and merges of a tokenizer.json.
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/metadata.h"
#include "src/files/printable.h"
#include "src/text/json_pipeline.h"
#include "src/text/json_tables.h"
#include "src/text/readers.h"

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
    WithContext([&] { RequireAtMost(id, kMaxVocabularySize - 1, "a token id"); }, path_);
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

void ReadModelOptions(const Metadata& model, TokenizerDefinition& definition) {
  const bool is_byte_level = definition.merges.alphabet == Alphabet::kByteLevel;
  const bool falls_back = model.Get("byte_fallback", false);
  if (!is_byte_level && !falls_back) {
    Fail(weft_status_unsupported_parameter, model.path(),
         ": SentencePiece without byte_fallback is not supported");
  }
  definition.drops_unknown_bytes = !falls_back && !model.Has("unk_token");
  definition.keeps_whole_words = model.Get("ignore_merges", false);
}

AddedToken ReadAddedToken(const Metadata& added, EntryList& entries) {
  const auto text = added.Get<std::string_view>("content");
  for (const std::string_view key : {"single_word", "lstrip", "rstrip"}) {
    if (added.Get(key, false)) RefuseSetting(added, Concat("the added token ", Quoted(text)), key);
  }
  RequireValid(text.size() <= kMaxTokenBytes, added.path(), ": the added token ", Quoted(text),
               " is too long");
  const auto id = added.Get<size_t>("id");
  const bool is_control = added.Get("special", false) || MarksTurns(text);
  EntryList::Entry& entry = entries.At(id);
  if (is_control || entry.text != text) {
    entry = {text, is_control ? TokenKind::kControl : TokenKind::kLiteral};
  }
  return {std::string(text), static_cast<Token>(id), added.Get("normalized", !is_control)};
}

}  // namespace

TokenizerDefinition ReadJsonTokenizer(std::string_view contents, const std::string& path) {
  JsonTables tables;
  const Metadata file = ParseTokenizerJson(contents, path, tables);
  RequireValid(file.Has("model"), path, ": this JSON file is not a tokenizer");
  const auto model = file.Get<Metadata>("model");
  CheckModel(model);
  TokenizerDefinition definition = {.merges = {.pairs = std::move(tables.merges)},
                                    .source = tables.text};
  EntryList entries(path);
  RequireValid(!tables.pieces.empty(), path, ": the vocabulary has no tokens");
  for (const auto& [spelling, id] : tables.pieces) entries.At(id) = {spelling, TokenKind::kPiece};
  for (const Metadata& added : file.Get<std::vector<Metadata>>("added_tokens", {})) {
    definition.added_tokens.push_back(ReadAddedToken(added, entries));
  }
  ReadPipeline(file, definition);
  ReadModelOptions(model, definition);
  const std::optional<size_t> begin = ReadBeginId(file);
  WithContext(
      [&] {
        definition.vocabulary = entries.ToVocabulary(definition.merges.alphabet);
        if (begin) definition.vocabulary.SetBeginToken(*begin);
      },
      path);
  return definition;
}

}  // namespace weft
