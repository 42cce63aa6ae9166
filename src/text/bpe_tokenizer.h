// Byte-level and SentencePiece BPE. Text passes through these steps: added tokens, normalization,
// normalized added tokens, the leading space, splitting into words, and merging.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "src/text/merge_table.h"
#include "src/text/tokenizer.h"
#include "src/text/vocabulary.h"

namespace weft {

// Text that becomes one token wherever it appears.
struct AddedToken {
  std::string_view text;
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

// The views need only outlive the call to MakeBpeTokenizer.
struct BpeDefinition {
  Vocabulary vocabulary;
  std::vector<AddedToken> added_tokens;
  bool nfc = false;
  LeadingSpace leading_space = LeadingSpace::kNone;
  std::vector<std::string> split_patterns;
  bool keeps_whole_words = false;    // A word that is a piece skips merging.
  bool drops_unknown_bytes = false;  // Otherwise every byte must have a token.
  MergeRules merges;
};

std::unique_ptr<Tokenizer> MakeBpeTokenizer(BpeDefinition definition);

}  // namespace weft
