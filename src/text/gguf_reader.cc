// Reads the "tokenizer.ggml" keys of a GGUF file.
#include <algorithm>
#include <memory>
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"
#include "src/text/readers.h"
#include "src/text/split_rules.h"
#include "src/text/world_tokenizer.h"

namespace weft {
namespace {

const SplitRule& FindRule(const Metadata& metadata) {
  const auto name = metadata.Get<std::string_view>(GgufKey("pre"), "default");
  for (const SplitRule& rule : SplitRules()) {
    if (!name.empty() && std::ranges::count(rule.names, name) > 0) return rule;
  }
  Fail(weft_status_unsupported_parameter, metadata.path(), ": the split rule ", Quoted(name), " (",
       GgufKey("pre"), ") is not supported; use the model's tokenizer.json");
}

void RefuseFlag(const Metadata& metadata, std::string_view name) {
  if (metadata.Get(GgufKey(name), false)) {
    Fail(weft_status_unsupported_parameter, metadata.path(), ": ", GgufKey(name),
         " is not supported");
  }
}

template <class T>
std::vector<T> GetPerToken(const Metadata& metadata, std::string_view name, size_t token_count) {
  auto values = metadata.Get<std::vector<T>>(GgufKey(name));
  RequireValid(values.size() == token_count, metadata.path(), ": ", GgufKey(name), " has ",
               values.size(), " entries for ", token_count, " tokens");
  return values;
}

void ForEachToken(const Metadata& metadata, const auto& action) {
  const auto spellings = metadata.Get<std::vector<std::string_view>>(GgufKey("tokens"));
  const std::vector<int64_t> types =
      metadata.Has(GgufKey("token_type"))
          ? GetPerToken<int64_t>(metadata, "token_type", spellings.size())
          : std::vector<int64_t>(spellings.size(), static_cast<int64_t>(TokenType::kNormal));
  for (size_t id = 0; id < spellings.size(); ++id) {
    WithContext([&] { action(spellings[id], static_cast<TokenType>(types[id])); }, metadata.path(),
                ": token ", id);
  }
}

TokenizerDefinition ReadWorld(const Metadata& metadata) {
  TokenizerDefinition definition = StartWorldDefinition();
  bool is_first = true;
  ForEachToken(metadata, [&](std::string_view spelling, TokenType type) {
    if (std::exchange(is_first, false)) return;
    if (type == TokenType::kControl || type == TokenType::kUnused) {
      definition.vocabulary.Add("", TokenKind::kSpare);
    } else {
      definition.vocabulary.Add(UnescapePython(spelling, /*is_bytes=*/true), TokenKind::kPiece);
    }
  });
  return definition;
}

void ReadVocabulary(const Metadata& metadata, bool wants_begin, TokenizerDefinition& definition) {
  RefuseFlag(metadata, "add_eos_token");
  RefuseFlag(metadata, "remove_extra_whitespaces");
  RefuseFlag(metadata, "normalizer.lowercase");
  ForEachToken(metadata, [&](std::string_view spelling, TokenType type) {
    definition.AddTyped(spelling, type);
  });
  Vocabulary& vocabulary = definition.vocabulary;
  const auto begin = metadata.Find<size_t>(GgufKey("bos_token_id"));
  if (begin && metadata.Get(GgufKey("add_bos_token"), wants_begin)) {
    WithContext([&] { vocabulary.SetBeginToken(*begin); }, metadata.path());
  }
  if (begin && *begin < vocabulary.size()) definition.template_begin = *begin;
  for (const std::string_view name : kGgufEndKeys) {
    const auto end = metadata.Find<size_t>(GgufKey(name));
    if (end) WithContext([&] { vocabulary.AddEndToken(*end); }, metadata.path());
  }
  vocabulary.AddEndTokensByName();
}

TokenizerDefinition ReadByteLevel(const Metadata& metadata) {
  RefuseFlag(metadata, "add_space_prefix");
  const SplitRule& rule = FindRule(metadata);
  TokenizerDefinition definition = {.nfc = metadata.Get(GgufKey("normalizer.nfc"), rule.nfc),
                                    .split_patterns = rule.Patterns(),
                                    .keeps_whole_words = rule.keeps_whole_words,
                                    .drops_unknown_bytes = true,
                                    .source = std::make_shared<Metadata>(metadata)};
  ReadVocabulary(metadata, rule.wants_begin, definition);
  const auto merges = metadata.Get<std::vector<std::string_view>>(GgufKey("merges"));
  definition.merges.pairs.resize(merges.size());
  WithContext(
      [&] { std::ranges::transform(merges, definition.merges.pairs.begin(), ParseMergePair); },
      metadata.path());
  return definition;
}

TokenizerDefinition ReadScored(const Metadata& metadata) {
  TokenizerDefinition definition = {.merges = {.alphabet = Alphabet::kSentencePiece}};
  if (metadata.Get(GgufKey("add_space_prefix"), true))
    definition.leading_space = LeadingSpace::kEach;
  ReadVocabulary(metadata, /*wants_begin=*/true, definition);
  definition.merges.scores = GetPerToken<float>(metadata, "scores", definition.vocabulary.size());
  return definition;
}

}  // namespace

std::optional<TokenizerDefinition> ReadGgufTokenizer(const Metadata& metadata) {
  const auto model = metadata.Get<std::string_view>(GgufKey("model"), "none");
  if (model == "none" || model == "no_vocab") return std::nullopt;
  if (model != "gpt2" && model != "llama" && model != "rwkv") {
    Fail(weft_status_unsupported_parameter, metadata.path(), ": the tokenizer ", Quoted(model),
         " (", GgufKey("model"), ") is not supported");
  }
  const auto read = model == "gpt2" ? ReadByteLevel : model == "llama" ? ReadScored : ReadWorld;
  TokenizerDefinition definition = read(metadata);
  ReadGgufConventions(metadata, definition.conventions);
  return definition;
}

}  // namespace weft
