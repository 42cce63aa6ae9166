#include "src/text/vocabulary.h"

#include <algorithm>
#include <array>

#include "src/files/file_error.h"

namespace weft {
namespace {

constexpr auto kTurnNames = std::to_array<std::string_view>(
    {"<|im_start|>", "<|im_end|>", "<start_of_turn>", "<end_of_turn>", "<|start_header_id|>",
     "<|end_header_id|>", "<|eot_id|>", "[INST]", "[/INST]", "<|start|>", "<|channel|>",
     "<|message|>", "<|end|>"});
constexpr auto kEndNames = std::to_array<std::string_view>(
    {"</s>", "<eos>", "<end_of_turn>", "<|endoftext|>", "<|end_of_text|>", "<|eom_id|>",
     "<|eot_id|>", "<|im_end|>", "<|return|>", "<|call|>"});

}  // namespace

bool MarksTurns(std::string_view name) { return std::ranges::count(kTurnNames, name) > 0; }

bool MeansEnd(std::string_view name) { return std::ranges::count(kEndNames, name) > 0; }

void RequireVocabularyFits(size_t tokens, size_t embedding_rows) {
  // Embeddings are padded to a round size, and a few added tokens may have no row.
  const size_t most_spare_rows = embedding_rows / 8;
  constexpr size_t kMostExtraTokens = 16;
  Require(tokens + most_spare_rows >= embedding_rows && tokens <= embedding_rows + kMostExtraTokens,
          "a tokenizer with ", tokens, " tokens cannot belong to a model with ", embedding_rows);
}

void Vocabulary::Add(std::string_view text, TokenKind kind) {
  RequireAtMost(text.size(), kMaxTokenBytes, "the size of a token");
  RequireAtMost(size() + 1, kMaxVocabularySize, "the number of tokens");
  RequireAtMost(texts_.size() + text.size(), kMaxVocabularyBytes, "the size of all tokens");
  if (kind == TokenKind::kControl) controls_.push_back(static_cast<Token>(size()));
  texts_ += text;
  offsets_.push_back(static_cast<uint32_t>(texts_.size()));
  kinds_.push_back(kind);
}

void Vocabulary::SetBeginToken(size_t id) { begin_token_ = CheckedToken(id, "begin"); }

void Vocabulary::AddEndToken(size_t id) {
  const Token token = CheckedToken(id, "end");
  if (std::ranges::count(end_tokens_, token) == 0) end_tokens_.push_back(token);
  RequireAtMost(end_tokens_.size(), kMaxEndTokens, "the number of end tokens");
}

void Vocabulary::AddEndTokensByName() {
  for (const std::string_view name : kEndNames) {
    if (const std::optional<Token> token = FindControl(name)) AddEndToken(*token);
  }
}

std::string_view Vocabulary::ControlName(Token token) const {
  const bool is_control = static_cast<size_t>(token) < size() && Kind(token) == TokenKind::kControl;
  return is_control ? Text(token) : "";
}

std::optional<Token> Vocabulary::FindControl(std::string_view name) const {
  const auto found = std::ranges::find(controls_, name, [&](Token token) { return Text(token); });
  return name.empty() || found == controls_.end() ? std::nullopt : std::optional(*found);
}

Token Vocabulary::CheckedToken(size_t id, std::string_view role) const {
  RequireValid(id < size(), "the ", role, " token ", id, " is outside the vocabulary of ", size());
  return static_cast<Token>(id);
}

}  // namespace weft
