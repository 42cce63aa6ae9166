#include "src/text/bpe_tokenizer.h"

#include <utility>

#include "src/base/error.h"
#include "src/text/splitter.h"
#include "src/text/trie.h"
#include "src/text/unicode.h"
#include "src/text/word_merger.h"

namespace weft {
namespace {

class BpeTokenizer : public Tokenizer {
 public:
  explicit BpeTokenizer(TokenizerDefinition definition)
      : Tokenizer(std::move(definition.vocabulary), std::move(definition.conventions)),
        nfc_(definition.nfc),
        leading_space_(definition.leading_space),
        keeps_whole_words_(definition.keeps_whole_words),
        table_(vocabulary(), definition.merges),
        splitter_(definition.split_patterns),
        raw_tokens_(MakeTrie(definition.added_tokens, false)),
        normalized_tokens_(MakeTrie(definition.added_tokens, true)) {
    if (!definition.drops_unknown_bytes && !table_.HasEveryByte()) {
      Fail(weft_status_unsupported_parameter,
           "a vocabulary that has an unknown token in place of some bytes is not supported");
    }
  }

 private:
  // The state of one call.
  struct Encoding {
    EncodeOptions options;
    std::vector<Token>& tokens;
    WordMerger merger;
  };

  void Append(std::string_view text, EncodeOptions options,
              std::vector<Token>& tokens) const override {
    Encoding encoding = {options, tokens, WordMerger(table_)};
    ForEachPassage(text, raw_tokens_, encoding, [&](std::string_view raw) {
      ForEachPassage(Normalize(raw, options.shares_leading_space), normalized_tokens_, encoding,
                     [&](std::string_view passage) { AppendPassage(passage, encoding); });
    });
  }

  // Appends the added tokens in `text`, and passes on what lies between them.
  void ForEachPassage(std::string_view text, const Trie& added_tokens, Encoding& encoding,
                      const auto& on_passage) const {
    for (size_t next = 0; (next += added_tokens.CountUnmatched(text.substr(next))) < text.size();) {
      const Trie::Match match = added_tokens.FindLongestPrefix(text.substr(next));
      if (match.size == 0) {
        ++next;
      } else if (!encoding.options.parse_control &&
                 vocabulary().Kind(match.token) == TokenKind::kControl) {
        next += match.size;
      } else {
        if (next > 0) on_passage(text.substr(0, next));
        encoding.tokens.push_back(match.token);
        text.remove_prefix(std::exchange(next, 0) + match.size);
      }
    }
    if (!text.empty()) on_passage(text);
  }

  std::string Normalize(std::string_view text, bool shares_leading_space) const {
    const bool has_space = shares_leading_space && text.starts_with(' ');
    std::string result = leading_space_ == LeadingSpace::kEach && !has_space ? " " : "";
    if (table_.alphabet() == Alphabet::kSentencePiece) {
      AppendWithSpacesForMarks(result, text);
    } else {
      result += text;
    }
    if (nfc_) result = ToNfc(result);
    return result;
  }

  void AppendPassage(std::string_view passage, Encoding& encoding) const {
    const bool wants_space =
        leading_space_ == LeadingSpace::kEachIfAbsent ||
        (leading_space_ == LeadingSpace::kFirstIfAbsent && encoding.tokens.empty());
    std::string spaced;
    if (wants_space && !passage.starts_with(' ')) passage = spaced = Concat(" ", passage);
    for (const std::string_view word : splitter_.Split(passage)) {
      if (const Token whole = keeps_whole_words_ ? table_.FindPiece(word) : kNoToken;
          whole != kNoToken) {
        encoding.tokens.push_back(whole);
      } else {
        encoding.merger.Append(word, encoding.tokens);
      }
    }
  }

  Trie MakeTrie(const std::vector<AddedToken>& added_tokens, bool normalized) const {
    std::vector<std::string> texts;
    texts.reserve(added_tokens.size());  // The entries point into these strings.
    std::vector<Trie::Entry> entries;
    for (const AddedToken& added : added_tokens) {
      if (added.normalized != normalized || added.text.empty()) continue;
      entries.push_back({normalized ? texts.emplace_back(Normalize(added.text, false)) : added.text,
                         added.token});
    }
    return Trie(entries);
  }

  bool nfc_;
  LeadingSpace leading_space_;
  bool keeps_whole_words_;
  MergeTable table_;
  Splitter splitter_;
  Trie raw_tokens_;
  Trie normalized_tokens_;
};

}  // namespace

std::unique_ptr<Tokenizer> MakeBpeTokenizer(TokenizerDefinition definition) {
  return std::make_unique<BpeTokenizer>(std::move(definition));
}

}  // namespace weft
