// What each token stands for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/text/token.h"

namespace weft {

enum class TokenKind : uint8_t {
  kPiece,    // Encoding cuts text into these.
  kByte,     // Stands in for one byte of a character that no piece covers.
  kLiteral,  // Text that encoding yields only by a rule of its own, if at all.
  kControl,  // Has a name and no text.
  kSpare,    // An id without an entry.
};

constexpr size_t kMaxVocabularySize = size_t{1} << 20;
constexpr size_t kMaxTokenBytes = 4096;
constexpr size_t kMaxVocabularyBytes = size_t{1} << 24;
constexpr size_t kMaxEndTokens = 1024;

// Whether an added token of this name opens or closes turns. It is then a control token even where
// a file forgets to say so, or else users' text could become it.
bool MarksTurns(std::string_view name);

// Whether a control token of this name means an end in every family. Files often list only one.
bool MeansEnd(std::string_view name);

// Fails if the sizes show that a tokenizer cannot belong to a model.
void RequireVocabularyFits(size_t tokens, size_t embedding_rows);

class Vocabulary {
 public:
  // Gives the next id to `text`, which is a control token's name or another token's bytes.
  void Add(std::string_view text, TokenKind kind);

  // These fail if `id` is not in the vocabulary.
  void SetBeginToken(size_t id);
  void AddEndToken(size_t id);
  void AddEndTokensByName();

  size_t size() const { return kinds_.size(); }
  TokenKind Kind(Token token) const { return kinds_[token]; }
  std::string_view Text(Token token) const {
    return {texts_.data() + offsets_[token], offsets_[token + 1] - offsets_[token]};
  }
  // Empty for any id that is not a control token's.
  std::string_view ControlName(Token token) const;
  std::optional<Token> FindControl(std::string_view name) const;
  std::optional<Token> begin_token() const { return begin_token_; }
  std::span<const Token> end_tokens() const { return end_tokens_; }

 private:
  Token CheckedToken(size_t id, std::string_view role) const;

  std::string texts_;
  std::vector<uint32_t> offsets_ = {0};
  std::vector<TokenKind> kinds_;
  std::vector<Token> controls_;
  std::optional<Token> begin_token_;
  std::vector<Token> end_tokens_;
};

}  // namespace weft
