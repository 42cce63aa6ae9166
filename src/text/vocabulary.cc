#include "src/text/vocabulary.h"

#include <algorithm>
#include <array>
#include <limits>

#include "src/files/file_error.h"

namespace weft {

void Vocabulary::Add(std::string_view text, TokenKind kind) {
  RequireValid(size() < kMaxVocabularySize &&
                   texts_.size() + text.size() <= std::numeric_limits<int32_t>::max(),
               "the vocabulary is too large");
  texts_ += text;
  offsets_.push_back(static_cast<uint32_t>(texts_.size()));
  kinds_.push_back(kind);
}

void Vocabulary::SetBeginToken(size_t id) { begin_token_ = CheckedToken(id, "begin"); }

void Vocabulary::AddEndToken(size_t id) {
  const Token token = CheckedToken(id, "end");
  if (std::ranges::count(end_tokens_, token) == 0) end_tokens_.push_back(token);
}

void Vocabulary::AddEndTokensByName() {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"</s>", "<eos>", "<end_of_turn>", "<|endoftext|>", "<|end_of_text|>", "<|eom_id|>",
       "<|eot_id|>", "<|im_end|>"});
  for (const std::string_view name : kNames) {
    for (Token token = 0; token < static_cast<Token>(size()); ++token) {
      if (Kind(token) != TokenKind::kControl || Text(token) != name) continue;
      AddEndToken(token);
      break;
    }
  }
}

Token Vocabulary::CheckedToken(size_t id, std::string_view role) const {
  RequireValid(id < size(), "the ", role, " token ", id, " is outside the vocabulary of ", size());
  return static_cast<Token>(id);
}

}  // namespace weft
