#include "src/text/trie.h"

#include <algorithm>
#include <queue>

namespace weft {

Trie::Trie(std::vector<Entry> entries) : labels_(1, '\0') {
  std::ranges::stable_sort(entries, {}, &Entry::text);
  // A node to be made: the entries that share their first `depth` bytes.
  struct Branch {
    size_t begin;
    size_t end;
    size_t depth;
  };
  std::queue<Branch> branches;
  for (branches.push({0, entries.size(), 0}); !branches.empty(); branches.pop()) {
    auto [next, end, depth] = branches.front();
    Node node = {static_cast<uint32_t>(labels_.size()), kNoToken};
    while (next < end && entries[next].text.size() == depth) node.token = entries[next++].token;
    nodes_.push_back(node);
    while (next < end) {
      const size_t begin = next;
      labels_ += entries[begin].text[depth];
      while (next < end && entries[next].text[depth] == labels_.back()) ++next;
      branches.push({begin, next, depth + 1});
    }
  }
  nodes_.push_back({static_cast<uint32_t>(labels_.size()), kNoToken});
}

Trie::Match Trie::FindLongestPrefix(std::string_view text) const {
  Match match;
  size_t node = 0;
  for (size_t size = 1; size <= text.size(); ++size) {
    const std::string_view through_last_child(labels_.data(), nodes_[node + 1].first_child);
    node = through_last_child.find(text[size - 1], nodes_[node].first_child);
    if (node == std::string_view::npos) break;
    if (nodes_[node].token != kNoToken) match = {size, nodes_[node].token};
  }
  return match;
}

}  // namespace weft
