#include "src/text/merge_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <string>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"
#include "src/text/hash_seed.h"

namespace weft {
namespace {

// Higher scores get lower ranks, and equal scores equal ranks.
uint32_t RankOfScore(float score) {
  const auto bits = std::bit_cast<uint32_t>(score == 0 ? 0.0F : score);
  return score < 0 ? bits : 0x7FFFFFFF - bits;
}

}  // namespace

MergeRules::Pair ParseMergePair(std::string_view text) {
  const size_t space = text.find(' ', 1);
  if (space == std::string_view::npos) {
    Fail(weft_status_file_invalid, "the merge ", Quoted(text), " is not two tokens");
  }
  return {text.substr(0, space), text.substr(space + 1)};
}

MergeTable::MergeTable(const Vocabulary& vocabulary, const MergeRules& rules)
    : vocabulary_(vocabulary),
      alphabet_(rules.alphabet),
      seed_(HashSeed()),
      slots_(std::bit_ceil(2 * vocabulary.size() + 1)),
      first_recipes_(vocabulary.size()),
      recipes_(1) {
  byte_tokens_.fill(kNoToken);
  for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) Index(token);
  recipes_.reserve(1 + rules.pairs.size() + rules.scores.size());
  AddPairs(rules.pairs);
  AddScores(rules.scores);
}

Token MergeTable::FindPiece(std::string_view text) const {
  const Token token = slots_[FindSlot(text)].token;
  return token != kNoToken && vocabulary_.Kind(token) == TokenKind::kPiece ? token : kNoToken;
}

MergeTable::Merge MergeTable::FindMerge(std::string_view text, size_t left_size) const {
  const Token token = slots_[FindSlot(text)].token;
  if (token == kNoToken) return {};
  for (uint32_t next = first_recipes_[token]; next != 0; next = recipes_[next].next) {
    const Recipe& recipe = recipes_[next];
    if (recipe.left_size == left_size || recipe.left_size == kAnySize) return {token, recipe.rank};
  }
  return {};
}

bool MergeTable::HasEveryByte() const { return std::ranges::count(byte_tokens_, kNoToken) == 0; }

uint64_t MergeTable::Hash(std::string_view text) const {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed_);
}

// The slot that holds `text`, or the empty one where it belongs.
size_t MergeTable::FindSlot(std::string_view text) const {
  const uint64_t hash = Hash(text);
  for (size_t next = hash;; ++next) {
    const size_t index = next & (slots_.size() - 1);
    const auto [token, tag] = slots_[index];
    if (token == kNoToken || (tag == hash >> 32 && vocabulary_.Text(token) == text)) return index;
  }
}

// Of the tokens with one text, the last piece counts.
void MergeTable::Index(Token token) {
  const std::string_view text = vocabulary_.Text(token);
  const TokenKind kind = vocabulary_.Kind(token);
  Slot& slot = slots_[FindSlot(text)];
  if (kind == TokenKind::kPiece || slot.token == kNoToken)
    slot = {token, static_cast<uint32_t>(Hash(text) >> 32)};
  if (kind != TokenKind::kPiece && kind != TokenKind::kByte) return;
  if (text.size() == 1 && (kind == TokenKind::kPiece || FindByte(text[0]) == kNoToken)) {
    byte_tokens_[static_cast<uint8_t>(text[0])] = token;
  }
  for (size_t i = 1; i < text.size(); ++i) neighbours_.set(PairIndex(text[i - 1], text[i]));
}

// Only pieces get recipes, so that no text merges into a control token.
void MergeTable::AddRecipe(Token piece, uint32_t left_size, uint32_t rank) {
  if (vocabulary_.Kind(piece) != TokenKind::kPiece) return;
  for (uint32_t next = first_recipes_[piece]; next != 0; next = recipes_[next].next) {
    if (recipes_[next].left_size != left_size) continue;
    recipes_[next].rank = rank;  // Of a merge that is listed twice, the last counts.
    return;
  }
  recipes_.push_back({left_size, rank, first_recipes_[piece]});
  first_recipes_[piece] = static_cast<uint32_t>(recipes_.size() - 1);
}

void MergeTable::AddPairs(const std::vector<MergeRules::Pair>& pairs) {
  std::string text;
  size_t unusable = 0;
  for (uint32_t rank = 0; rank < pairs.size(); ++rank) {
    const auto& [left, right] = pairs[rank];
    text.clear();
    const TokenKind left_kind = AppendUnspelled(text, left, alphabet_);
    const auto left_size = static_cast<uint32_t>(text.size());
    const TokenKind right_kind = AppendUnspelled(text, right, alphabet_);
    if (left_kind == TokenKind::kByte || right_kind == TokenKind::kByte) {
      Fail(weft_status_unsupported_parameter, "a merge of byte tokens is not supported");
    }
    if (left_kind == TokenKind::kLiteral || right_kind == TokenKind::kLiteral) {
      ++unusable;
      continue;
    }
    const Token token = slots_[FindSlot(text)].token;
    if (token == kNoToken) {
      Fail(weft_status_file_invalid, "the merge of ", Quoted(left), " and ", Quoted(right),
           " is not in the vocabulary");
    }
    AddRecipe(token, left_size, rank);
  }
  RequireValid(
      unusable <= pairs.size() / 8, unusable, " of ", pairs.size(),
      " merges have characters that stand for no byte; an editor may have changed the file");
}

void MergeTable::AddScores(const std::vector<float>& scores) {
  for (Token token = 0; token < static_cast<Token>(scores.size()); ++token) {
    AddRecipe(token, kAnySize, RankOfScore(scores[token]));
  }
}

}  // namespace weft
