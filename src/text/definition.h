// A tokenizer as its files describe it. Each kind of file is read into this one form, from which a
// tokenizer is made or GGUF is written.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/text/conventions.h"
#include "src/text/merge_table.h"
#include "src/text/vocabulary.h"

namespace weft {

// Text that becomes one token wherever it appears.
struct AddedToken {
  std::string text;
  Token token;
  bool normalized = false;  // Whether it is looked for after normalization.
};

// Which of the passages between added tokens get a space in front.
enum class LeadingSpace : uint8_t {
  kNone,
  kEach,  // As a part of normalization.
  kEachIfAbsent,
  kFirstIfAbsent,  // Only a passage that opens the text.
};

// The kinds of token in GGUF and SentencePiece files, by their numbers there.
enum class TokenType : int32_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

struct TokenizerDefinition {
  // Gives the next id to a token of a GGUF or SentencePiece file. Needs the alphabet.
  void AddTyped(std::string_view spelling, TokenType type);
  std::optional<Token> FindAdded(std::string_view text) const;

  Vocabulary vocabulary;
  Conventions conventions;
  std::optional<Token> template_begin;  // What a chat template means by bos_token.
  bool is_world = false;                // If so, the rest is unused.

  std::vector<AddedToken> added_tokens;
  bool nfc = false;
  LeadingSpace leading_space = LeadingSpace::kNone;
  std::vector<std::string> split_patterns;
  bool keeps_whole_words = false;    // A word that is a piece skips merging.
  bool drops_unknown_bytes = false;  // Otherwise every byte must have a token.
  MergeRules merges;
  std::shared_ptr<const void> source;  // Holds the text that `merges` points into.
};

}  // namespace weft
