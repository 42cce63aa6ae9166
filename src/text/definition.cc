#include "src/text/definition.h"

#include <algorithm>

#include "src/base/error.h"
#include "src/text/alphabet.h"

namespace weft {

void TokenizerDefinition::AddTyped(std::string_view spelling, TokenType type) {
  const auto token = static_cast<Token>(vocabulary.size());
  const bool is_user_defined = type == TokenType::kUserDefined;
  // Early converters marked the ids that fill up the embedding as user-defined.
  if (type == TokenType::kUnused || (is_user_defined && spelling == Concat("[PAD", token, "]"))) {
    vocabulary.Add("", TokenKind::kSpare);
  } else if (type == TokenType::kControl || type == TokenType::kUnknown ||
             (is_user_defined && MarksTurns(spelling))) {
    vocabulary.Add(spelling, TokenKind::kControl);
    added_tokens.push_back({std::string(spelling), token});
  } else if (is_user_defined) {
    std::string& text = added_tokens.emplace_back(AddedToken{"", token}).text;
    if (merges.alphabet == Alphabet::kSentencePiece) {
      AppendWithSpacesForMarks(text, spelling);
    } else {
      text = spelling;
    }
    vocabulary.Add(text, TokenKind::kLiteral);
  } else {
    AddSpelled(vocabulary, spelling, merges.alphabet);
  }
}

std::optional<Token> TokenizerDefinition::FindAdded(std::string_view text) const {
  const auto added = std::ranges::find(added_tokens, text, &AddedToken::text);
  return added == added_tokens.end() ? std::nullopt : std::optional(added->token);
}

}  // namespace weft
