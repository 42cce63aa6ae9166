// Finds the longest of a set of strings at the start of a text.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "src/text/token.h"
#include "src/text/vocabulary.h"

namespace weft {

// Each prefix is a node, stored at its hash. So a walk need not wait for one node to find the next.
class Trie {
 public:
  struct Entry {
    std::string_view text;
    Token token;
  };
  struct Match {
    size_t size = 0;  // 0 if nothing matches.
    Token token = kNoToken;
  };

  // Of entries with one text, the last counts.
  explicit Trie(std::span<const Entry> entries);

  Match FindLongestPrefix(std::string_view text) const;
  // The size of the start of `text` in which no entry can begin.
  size_t CountUnmatched(std::string_view text) const;

 private:
  static constexpr uint32_t kFree = UINT32_MAX;
  static constexpr uint32_t kRoot = kFree - 1;

  static_assert(kMaxVocabularySize <= 1 << 23);
  struct Node {
    uint32_t parent = kFree;
    Token token : 24 = kNoToken;
    uint32_t byte : 8 = 0;
  };
  struct Cursor {
    uint64_t hash;
    uint32_t node = kRoot;
  };

  void Advance(Cursor& cursor, uint8_t byte) const;

  uint64_t seed_;
  std::vector<Node> nodes_;
  std::array<bool, 256> is_first_byte_{};
};

std::vector<Trie::Entry> ListEntries(const Vocabulary& vocabulary, TokenKind kind);

}  // namespace weft
