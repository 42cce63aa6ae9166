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

constexpr size_t kMaxVocabularySize = size_t{1} << 22;

class Vocabulary {
 public:
  // Gives the next id to `text`, which is a control token's name or another token's bytes.
  void Add(std::string_view text, TokenKind kind);

  // These fail if `id` is not in the vocabulary.
  void SetBeginToken(size_t id);
  void AddEndToken(size_t id);
  // Adds the control tokens whose names mean an end in every family. Files often list only one.
  void AddEndTokensByName();

  size_t size() const { return kinds_.size(); }
  TokenKind Kind(Token token) const { return kinds_[token]; }
  std::string_view Text(Token token) const {
    return {texts_.data() + offsets_[token], offsets_[token + 1] - offsets_[token]};
  }
  std::optional<Token> begin_token() const { return begin_token_; }
  std::span<const Token> end_tokens() const { return end_tokens_; }

 private:
  Token CheckedToken(size_t id, std::string_view role) const;

  std::string texts_;
  std::vector<uint32_t> offsets_ = {0};
  std::vector<TokenKind> kinds_;
  std::optional<Token> begin_token_;
  std::vector<Token> end_tokens_;
};

}  // namespace weft
