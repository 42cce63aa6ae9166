// The loop of byte-pair encoding: join the best pair of neighbours until none is left.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "src/text/merge_table.h"
#include "src/text/token.h"

namespace weft {

// Holds the loop's working memory, so it serves one thread.
class WordMerger {
 public:
  explicit WordMerger(const MergeTable& table) : table_(table) {}

  // Takes n log n steps for n bytes.
  void Append(std::string_view word, std::vector<Token>& tokens);

 private:
  // A part of the word, stored at the offset of its first byte.
  struct Symbol {
    uint32_t previous;
    uint32_t end;  // 0 once the symbol has joined the one before it.
    Token token;   // kNoToken for a character that is no piece.
  };
  // A merge that is possible unless one of its two symbols has changed since.
  struct Proposal {
    uint64_t order;  // The rank, then the left symbol: of equal merges the leftmost is first.
    uint32_t middle;
    uint32_t end;
    Token token;

    bool operator<(const Proposal& other) const { return order > other.order; }
  };

  std::string_view WithoutUnknownBytes(std::string_view word);
  size_t TakeSymbols(std::string_view text);
  void Propose(std::string_view text, uint32_t left);
  void Merge(std::string_view text);
  void Emit(std::string_view text, std::vector<Token>& tokens) const;

  const MergeTable& table_;
  std::string known_bytes_;
  std::vector<Symbol> symbols_;
  std::vector<Proposal> proposals_;  // A heap.
};

}  // namespace weft
