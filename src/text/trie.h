// Finds the longest of a set of strings at the start of a text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "src/text/token.h"

namespace weft {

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
  explicit Trie(std::vector<Entry> entries);

  Match FindLongestPrefix(std::string_view text) const;
  bool empty() const { return labels_.size() == 1; }

 private:
  struct Node {
    uint32_t first_child;  // The children end where those of the next node begin.
    Token token;
  };

  std::vector<Node> nodes_;  // Breadth first, then a sentinel.
  std::string labels_;       // The byte that leads to each node.
};

}  // namespace weft
