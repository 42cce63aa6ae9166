#include "src/text/world_tokenizer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"
#include "src/text/trie.h"
#include "src/text/unicode.h"

namespace weft {
namespace {

constexpr std::string_view kFirstLiteral = "b'<s>'";

class LongestMatchTokenizer : public Tokenizer {
 public:
  LongestMatchTokenizer(Vocabulary entries, Conventions conventions)
      : Tokenizer(std::move(entries), std::move(conventions)),
        pieces_(ListEntries(vocabulary(), TokenKind::kPiece)) {
    for (int byte = 0; byte < 256; ++byte) {
      if (pieces_.FindLongestPrefix(std::string(1, static_cast<char>(byte))).size == 0) {
        Fail(weft_status_file_invalid, "the vocabulary has no token for the byte ", byte);
      }
    }
  }

 private:
  void Append(std::string_view text, EncodeOptions /*options*/,
              std::vector<Token>& tokens) const override {
    while (!text.empty()) {
      const Trie::Match match = pieces_.FindLongestPrefix(text);
      tokens.push_back(match.token);
      text.remove_prefix(match.size);
    }
  }

  Trie pieces_;
};

uint32_t ParseNumber(std::string_view digits, int base) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  if (error != std::errc() || end != digits.end()) {
    Fail(weft_status_file_invalid, Quoted(digits), " is not a number");
  }
  return number;
}

// Consumes the part of an escape that follows its backslash.
void AppendEscaped(std::string& bytes, std::string_view& text, bool is_bytes) {
  const size_t digits = text.starts_with('x')   ? 2
                        : text.starts_with('u') ? 4
                        : text.starts_with('U') ? 8
                                                : 0;
  RequireValid(text.size() > digits, "a token ends inside an escape");
  if (digits == 0) {
    const size_t index = std::string_view("nrt").find(text[0]);
    bytes += index == std::string_view::npos ? text[0] : "\n\r\t"[index];
  } else if (const uint32_t code = ParseNumber(text.substr(1, digits), 16);
             is_bytes && digits == 2) {
    bytes += static_cast<char>(code);
  } else {
    AppendCharacter(bytes, static_cast<int32_t>(code));
  }
  text.remove_prefix(1 + digits);
}

std::string ParseLiteral(std::string_view literal) {
  const bool is_bytes = literal.starts_with('b');
  if (is_bytes) literal.remove_prefix(1);
  if (literal.size() < 2 || (literal[0] != '\'' && literal[0] != '"') ||
      literal[0] != literal.back()) {
    Fail(weft_status_file_invalid, "the token is not in quotes");
  }
  return UnescapePython(literal.substr(1, literal.size() - 2), is_bytes);
}

bool IsLineEnd(char byte) { return byte == '\n' || byte == '\r'; }

void AddLiteral(Vocabulary& vocabulary, std::string_view line) {
  vocabulary.Add(ParseLiteral(line), TokenKind::kPiece);
}

void AddLine(Vocabulary& vocabulary, std::string_view line) {
  const size_t first_space = line.find(' ');
  const size_t last_space = line.rfind(' ');
  RequireValid(first_space != last_space, "expected an id, a token and a size");
  const size_t id = ParseNumber(line.substr(0, first_space), 10);
  RequireValid(id >= vocabulary.size(), "the id ", id, " is out of order");
  const std::string bytes =
      ParseLiteral(line.substr(first_space + 1, last_space - first_space - 1));
  const size_t size = ParseNumber(line.substr(last_space + 1), 10);
  RequireValid(bytes.size() == size, "the token has ", bytes.size(), " bytes, not ", size);
  while (vocabulary.size() < id) vocabulary.Add("", TokenKind::kSpare);
  vocabulary.Add(bytes, TokenKind::kPiece);
}

}  // namespace

std::unique_ptr<Tokenizer> MakeWorldTokenizer(TokenizerDefinition definition) {
  return std::make_unique<LongestMatchTokenizer>(std::move(definition.vocabulary),
                                                 std::move(definition.conventions));
}

std::unique_ptr<Tokenizer> MakeByteTokenizer() {
  Vocabulary vocabulary;
  for (int byte = 0; byte < 256; ++byte) {
    vocabulary.Add(std::string(1, static_cast<char>(byte)), TokenKind::kPiece);
  }
  return std::make_unique<LongestMatchTokenizer>(std::move(vocabulary), Conventions());
}

TokenizerDefinition StartWorldDefinition() {
  TokenizerDefinition definition = {.conventions = {.chat_template = "rwkv-world"},
                                    .is_world = true};
  definition.vocabulary.Add("<s>", TokenKind::kControl);
  definition.vocabulary.AddEndToken(0);
  return definition;
}

bool LooksLikeWorldVocabulary(std::string_view text) {
  return text.starts_with("1 ") || text.starts_with(kFirstLiteral);
}

TokenizerDefinition ReadWorldVocabulary(std::string_view text) {
  RequireAtMost(text.size(), kMaxVocabularyBytes, "the size of a World vocabulary");
  TokenizerDefinition definition = StartWorldDefinition();
  const bool has_ids = !text.starts_with(kFirstLiteral);
  if (!has_ids) text.remove_prefix(kFirstLiteral.size());
  const auto add = has_ids ? AddLine : AddLiteral;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line(text.begin(), std::ranges::find_if(text, IsLineEnd));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    line = TrimSpace(line);
    if (!line.empty()) WithContext([&] { add(definition.vocabulary, line); }, "line ", number);
  }
  return definition;
}

std::string UnescapePython(std::string_view text, bool is_bytes) {
  std::string bytes;
  for (size_t backslash = 0; (backslash = text.find('\\')) != std::string_view::npos;) {
    bytes += text.substr(0, backslash);
    text.remove_prefix(backslash + 1);
    AppendEscaped(bytes, text, is_bytes);
  }
  bytes += text;
  return bytes;
}

}  // namespace weft
