#include "src/text/trie.h"

#include "src/files/file_error.h"
#include "src/text/hash_seed.h"

namespace weft {

Trie::Trie(std::span<const Entry> entries) : seed_(HashSeed()) {
  size_t bytes = 0;
  for (const Entry& entry : entries) bytes += entry.text.size();
  RequireAtMost(bytes, kMaxVocabularyBytes, "the size of all tokens");
  nodes_.resize(bytes + bytes / 4 + 1);
  for (const auto& [text, token] : entries) {
    Cursor cursor = {seed_};
    for (const uint8_t byte : text) {
      const uint32_t parent = cursor.node;
      Advance(cursor, byte);
      nodes_[cursor.node].parent = parent;
      nodes_[cursor.node].byte = byte;
    }
    if (text.empty()) continue;
    nodes_[cursor.node].token = token;
    is_first_byte_[static_cast<uint8_t>(text[0])] = true;
  }
}

Trie::Match Trie::FindLongestPrefix(std::string_view text) const {
  Match match;
  Cursor cursor = {seed_};
  for (size_t size = 1; size <= text.size(); ++size) {
    Advance(cursor, text[size - 1]);
    const Node node = nodes_[cursor.node];
    if (node.parent == kFree) break;
    match.size = node.token == kNoToken ? match.size : size;
    match.token = node.token == kNoToken ? match.token : node.token;
  }
  return match;
}

size_t Trie::CountUnmatched(std::string_view text) const {
  size_t size = 0;
  while (size < text.size() && !is_first_byte_[static_cast<uint8_t>(text[size])]) ++size;
  return size;
}

// Moves to the child, or to the free node where it belongs.
inline void Trie::Advance(Cursor& cursor, uint8_t byte) const {
  cursor.hash = (cursor.hash + byte + 1) * 0x9E3779B97F4A7C15;
  cursor.hash ^= cursor.hash >> 29;
  size_t slot = (cursor.hash >> 32) * nodes_.size() >> 32;
  while ((nodes_[slot].parent != cursor.node || nodes_[slot].byte != byte) &&
         nodes_[slot].parent != kFree) {
    if (++slot == nodes_.size()) slot = 0;
  }
  cursor.node = static_cast<uint32_t>(slot);
}

std::vector<Trie::Entry> ListEntries(const Vocabulary& vocabulary, TokenKind kind) {
  std::vector<Trie::Entry> entries;
  for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) {
    if (vocabulary.Kind(token) == kind) entries.push_back({vocabulary.Text(token), token});
  }
  return entries;
}

}  // namespace weft
