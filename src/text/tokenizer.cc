#include "src/text/tokenizer.h"

namespace weft {

std::vector<Token> Tokenizer::Encode(std::string_view text, EncodeOptions options) const {
  std::vector<Token> tokens;
  Append(text, options, tokens);
  const std::optional<Token> begin = begin_token();
  if (options.add_begin && begin && (tokens.empty() || tokens.front() != *begin)) {
    tokens.insert(tokens.begin(), *begin);
  }
  return tokens;
}

std::string_view Tokenizer::Bytes(Token token) const {
  if (static_cast<size_t>(token) >= size()) return {};
  const TokenKind kind = vocabulary_.Kind(token);
  if (kind == TokenKind::kControl || kind == TokenKind::kSpare) return {};
  return vocabulary_.Text(token);
}

}  // namespace weft
