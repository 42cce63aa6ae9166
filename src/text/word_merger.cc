#include "src/text/word_merger.h"

#include <algorithm>
#include <limits>

#include "src/base/error.h"
#include "src/text/unicode.h"

namespace weft {

void WordMerger::Append(std::string_view word, std::vector<Token>& tokens) {
  Require(word.size() < std::numeric_limits<uint32_t>::max(), "a word of ", word.size(),
          " bytes is too long");
  if (table_.alphabet() == Alphabet::kByteLevel) word = WithoutUnknownBytes(word);
  while (!word.empty()) {
    const std::string_view part = word.substr(0, TakeSymbols(word));
    Merge(part);
    Emit(part, tokens);
    word.remove_prefix(part.size());
  }
}

std::string_view WordMerger::WithoutUnknownBytes(std::string_view word) {
  const auto is_unknown = [&](char byte) { return table_.FindByte(byte) == kNoToken; };
  if (std::ranges::none_of(word, is_unknown)) return word;
  known_bytes_ = word;
  std::erase_if(known_bytes_, is_unknown);
  return known_bytes_;
}

// Makes symbols up to the first place that no merge can cross, and returns that place. This keeps
// the heap small for vocabularies that have no split rule.
size_t WordMerger::TakeSymbols(std::string_view text) {
  uint32_t previous = 0;
  uint32_t begin = 0;
  do {
    const size_t size = table_.alphabet() == Alphabet::kByteLevel
                            ? 1
                            : std::max<size_t>(CharacterSize(text.substr(begin)), 1);
    const auto end = static_cast<uint32_t>(begin + size);
    if (symbols_.size() < end) symbols_.resize(size_t{2} * end);
    symbols_[begin] = {
        previous, end,
        size == 1 ? table_.FindByte(text[begin]) : table_.FindPiece(text.substr(begin, size))};
    if (begin > 0) Propose(text, previous);
    previous = begin;
    begin = end;
  } while (begin < text.size() && table_.MayJoin(text[begin - 1], text[begin]));
  return begin;
}

void WordMerger::Propose(std::string_view text, uint32_t left) {
  const uint32_t middle = symbols_[left].end;
  const uint32_t end = symbols_[middle].end;
  const MergeTable::Merge merge = table_.FindMerge(text.substr(left, end - left), middle - left);
  if (merge.token == kNoToken) return;
  proposals_.push_back({uint64_t{merge.rank} << 32 | left, middle, end, merge.token});
  std::push_heap(proposals_.begin(), proposals_.end());
}

void WordMerger::Merge(std::string_view text) {
  while (!proposals_.empty()) {
    std::pop_heap(proposals_.begin(), proposals_.end());
    const auto [order, middle, end, token] = proposals_.back();
    proposals_.pop_back();
    const auto left = static_cast<uint32_t>(order);
    if (symbols_[left].end != middle || symbols_[middle].end != end) continue;
    symbols_[left].end = end;
    symbols_[left].token = token;
    symbols_[middle].end = 0;
    if (left > 0) Propose(text, symbols_[left].previous);
    if (end < text.size()) {
      symbols_[end].previous = left;
      Propose(text, left);
    }
  }
}

void WordMerger::Emit(std::string_view text, std::vector<Token>& tokens) const {
  for (uint32_t begin = 0; begin < text.size(); begin = symbols_[begin].end) {
    const Symbol& symbol = symbols_[begin];
    if (symbol.token != kNoToken) {
      tokens.push_back(symbol.token);
      continue;
    }
    for (uint32_t i = begin; i < symbol.end; ++i) tokens.push_back(table_.FindByte(text[i]));
  }
}

}  // namespace weft
