#include "src/text/gguf_writer.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "src/base/error.h"
#include "src/files/gguf_metadata.h"
#include "src/files/model_file.h"
#include "src/text/readers.h"
#include "src/text/split_rules.h"

namespace weft {
namespace {

[[noreturn]] void Refuse(std::string_view feature) {
  Fail(weft_status_unsupported_parameter, "GGUF cannot express a tokenizer with ", feature);
}

// As in a Python bytes literal.
std::string Escape(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : bytes) {
    if (byte >= ' ' && byte <= '~' && byte != '\\') {
      text += static_cast<char>(byte);
    } else {
      text += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return text;
}

std::pair<std::string, TokenType> Describe(const TokenizerDefinition& definition, Token token,
                                           bool is_added) {
  const Vocabulary& vocabulary = definition.vocabulary;
  if (static_cast<size_t>(token) >= vocabulary.size() ||
      vocabulary.Kind(token) == TokenKind::kSpare) {
    return {Concat("[PAD", token, "]"), TokenType::kUnused};
  }
  const TokenKind kind = vocabulary.Kind(token);
  const std::string text(vocabulary.Text(token));
  if (kind == TokenKind::kControl) return {text, TokenType::kControl};
  if (definition.is_world) return {Escape(text), TokenType::kNormal};
  if (is_added) return {text, TokenType::kUserDefined};
  return {kind == TokenKind::kLiteral ? text : Spell(text, kind, definition.merges.alphabet),
          kind == TokenKind::kByte ? TokenType::kByte : TokenType::kNormal};
}

void WriteTokens(const TokenizerDefinition& definition, size_t count, GgufMetadata& out) {
  const Vocabulary& vocabulary = definition.vocabulary;
  RequireVocabularyFits(vocabulary.size(), count);
  std::vector<bool> is_added(std::max(count, vocabulary.size()));
  // One that is matched by its spelling, such as Gemma's runs of space marks, is met as a piece.
  for (const AddedToken& added : definition.added_tokens) {
    is_added[added.token] = added.text == vocabulary.Text(added.token);
  }
  for (auto token = static_cast<Token>(count); token < std::ssize(is_added); ++token) {
    if (vocabulary.Kind(token) == TokenKind::kPiece) Refuse("pieces past the model's embedding");
  }
  std::vector<std::string> spellings;
  std::vector<int32_t> types;
  for (Token token = 0; token < static_cast<Token>(count); ++token) {
    auto [spelling, type] = Describe(definition, token, is_added[token]);
    spellings.push_back(std::move(spelling));
    types.push_back(static_cast<int32_t>(type));
  }
  out.Set(GgufKey("tokens"), spellings);
  out.Set(GgufKey("token_type"), types);
}

void WriteSpecialIds(const TokenizerDefinition& definition, size_t count, GgufMetadata& out) {
  const Vocabulary& vocabulary = definition.vocabulary;
  const auto write = [&](std::string_view name, std::optional<Token> token) {
    if (token && static_cast<size_t>(*token) < count)
      out.Set(GgufKey(name), static_cast<uint32_t>(*token));
  };
  // Readers find the rest by name.
  std::vector<std::optional<Token>> ends;
  for (const Token token : vocabulary.end_tokens()) {
    if (ends.empty() || !MeansEnd(vocabulary.ControlName(token))) ends.emplace_back(token);
  }
  if (ends.size() > kGgufEndKeys.size()) Refuse("so many end tokens");
  ends.resize(kGgufEndKeys.size());
  for (size_t i = 0; i < ends.size(); ++i) write(kGgufEndKeys[i], ends[i]);
  // Without this key, llama.cpp assumes an id of its own.
  const std::optional<Token> begin = vocabulary.begin_token();
  write("bos_token_id", begin                       ? begin
                        : definition.template_begin ? definition.template_begin
                                                    : ends[0]);
  out.Set(GgufKey("add_bos_token"), begin.has_value());
}

const SplitRule& FindRule(const TokenizerDefinition& definition) {
  const SplitRule* found = nullptr;
  for (const SplitRule& rule : SplitRules()) {
    if (rule.Patterns() != definition.split_patterns) continue;
    if (rule.keeps_whole_words == definition.keeps_whole_words) return rule;
    found = &rule;  // Older copies of a family's file lack that option.
  }
  if (found == nullptr) Refuse("this split rule");
  return *found;
}

void WriteByteLevel(const TokenizerDefinition& definition, GgufMetadata& out) {
  if (definition.leading_space != LeadingSpace::kNone) Refuse("add_prefix_space");
  std::vector<std::string> merges;
  merges.reserve(definition.merges.pairs.size());
  for (const auto& [left, right] : definition.merges.pairs)
    merges.push_back(Concat(left, " ", right));
  out.Set(GgufKey("model"), "gpt2");
  out.Set(GgufKey("pre"), FindRule(definition).names[0]);
  out.Set(GgufKey("normalizer.nfc"), definition.nfc);
  out.Set(GgufKey("merges"), merges);
}

// A tokenizer.json lists every way to form a piece, in the order of the pieces' scores.
std::vector<float> ScoresOfPairs(const TokenizerDefinition& definition) {
  const Vocabulary& vocabulary = definition.vocabulary;
  const MergeTable table(vocabulary, definition.merges);
  std::vector<float> scores(vocabulary.size(), -static_cast<float>(definition.merges.pairs.size()));
  for (Token token = 0; token < std::ssize(scores); ++token) {
    const std::string_view text = vocabulary.Text(token);
    for (size_t cut = 1; cut < text.size(); ++cut) {
      const MergeTable::Merge merge = table.FindMerge(text, cut);
      if (merge.token == token)
        scores[token] = std::max(scores[token], -static_cast<float>(merge.rank));
    }
  }
  return scores;
}

void WriteScored(const TokenizerDefinition& definition, size_t count, GgufMetadata& out) {
  if (definition.nfc) Refuse("SentencePiece and NFC");
  if (!definition.split_patterns.empty()) Refuse("SentencePiece and a split rule");
  std::vector<float> scores =
      definition.merges.scores.empty() ? ScoresOfPairs(definition) : definition.merges.scores;
  scores.resize(count);
  out.Set(GgufKey("model"), "llama");
  out.Set(GgufKey("pre"), "default");
  out.Set(GgufKey("add_space_prefix"), definition.leading_space != LeadingSpace::kNone);
  out.Set(GgufKey("scores"), scores);
}

void Write(const TokenizerDefinition& definition, size_t count, GgufMetadata& out) {
  WriteTokens(definition, count, out);
  if (definition.is_world) {
    out.Set(GgufKey("model"), "rwkv");
  } else if (definition.merges.alphabet == Alphabet::kByteLevel) {
    WriteByteLevel(definition, out);
  } else {
    WriteScored(definition, count, out);
  }
  WriteSpecialIds(definition, count, out);
  WriteGgufConventions(definition.conventions, out);
}

FoundDefinition ReadNamed(const std::string& path) {
  std::optional<FoundDefinition> found = FindDefinition(path);
  if (!found) found = FindDefinition(ModelFile::Open(path));
  if (!found) Fail(weft_status_file_invalid, path, ": the model holds no tokenizer");
  return std::move(*found);
}

}  // namespace

void WriteGgufVocabulary(const ModelFile& model, const std::string& tokenizer_path,
                         size_t embedding_rows, GgufMetadata& out) {
  const std::optional<FoundDefinition> found =
      tokenizer_path.empty() ? FindDefinition(model) : ReadNamed(tokenizer_path);
  if (found) {
    WithContext([&] { Write(found->definition, embedding_rows, out); }, found->path);
  } else {
    out.Set(GgufKey("model"), "no_vocab");
  }
}

}  // namespace weft
