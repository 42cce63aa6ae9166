// Which neighbours byte-pair encoding may join, and in what order.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "src/text/alphabet.h"
#include "src/text/token.h"
#include "src/text/vocabulary.h"

namespace weft {

// A file gives either pairs or scores.
struct MergeRules {
  struct Pair {
    std::string_view left;
    std::string_view right;
  };

  Alphabet alphabet = Alphabet::kByteLevel;
  std::vector<Pair> pairs;  // As spelled, best first.
  // One per token. Any two parts of a piece may join, high scores first.
  std::vector<float> scores;
};

// Splits the "left right" form of a pair. Fails without a space.
MergeRules::Pair ParseMergePair(std::string_view text);

class MergeTable {
 public:
  struct Merge {
    Token token = kNoToken;
    uint32_t rank = 0;  // Lowest first.
  };

  // `vocabulary` must outlive the table.
  MergeTable(const Vocabulary& vocabulary, const MergeRules& rules);

  // These return kNoToken if there is none.
  Token FindPiece(std::string_view text) const;
  Token FindByte(char byte) const { return byte_tokens_[static_cast<uint8_t>(byte)]; }
  // The merge that joins the first `left_size` bytes of `text` with the rest.
  Merge FindMerge(std::string_view text, size_t left_size) const;

  // Whether some piece holds these bytes side by side. If none does, no merge crosses them.
  bool MayJoin(char left, char right) const { return neighbours_[PairIndex(left, right)]; }

  bool HasEveryByte() const;
  Alphabet alphabet() const { return alphabet_; }

 private:
  static constexpr uint32_t kAnySize = UINT32_MAX;

  struct Slot {
    Token token = kNoToken;
    uint32_t tag = 0;  // More bits of the hash, which spare most comparisons of text.
  };
  // One way to form a piece, in a list per piece.
  struct Recipe {
    uint32_t left_size;
    uint32_t rank;
    uint32_t next;  // 0 ends the list.
  };

  static size_t PairIndex(char left, char right) {
    return static_cast<uint8_t>(left) << 8 | static_cast<uint8_t>(right);
  }
  uint64_t Hash(std::string_view text) const;
  size_t FindSlot(std::string_view text) const;
  void Index(Token token);
  void AddRecipe(Token piece, uint32_t left_size, uint32_t rank);
  void AddPairs(const std::vector<MergeRules::Pair>& pairs);
  void AddScores(const std::vector<float>& scores);

  const Vocabulary& vocabulary_;
  Alphabet alphabet_;
  uint64_t seed_;
  std::vector<Slot> slots_;  // A hash table of tokens by their text, with linear probing.
  std::vector<uint32_t> first_recipes_;
  std::vector<Recipe> recipes_;
  std::array<Token, 256> byte_tokens_{};
  std::bitset<1 << 16> neighbours_;
};

}  // namespace weft
