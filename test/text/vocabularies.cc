#include "test/text/vocabularies.h"

#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "src/base/error.h"

namespace weft {
namespace {

std::string Piece(std::string_view text, float score, int type = kNormal) {
  const auto bits = std::bit_cast<std::array<char, 4>>(score);
  return SizedField(1, Concat(SizedField(1, text), "\x15", std::string_view(bits.data(), 4),
                              IntegerField(3, type)));
}

}  // namespace

std::string Hex(int byte) { return {"0123456789ABCDEF"[byte / 16], "0123456789ABCDEF"[byte % 16]}; }

std::string WorldFile(const std::vector<std::string>& more_lines, std::string_view line_end) {
  std::string text;
  for (int byte = 0; byte < 256; ++byte)
    text += Concat(byte + 1, " b'\\x", Hex(byte), "' 1", line_end);
  for (const std::string& line : more_lines) text += Concat(line, line_end);
  return text;
}

std::string SentencePieceJson() {
  auto tree = nlohmann::json::parse(R"({
    "added_tokens": [{"id": 0, "content": "<s>", "special": true, "normalized": false}],
    "model": {
      "type": "BPE", "byte_fallback": true,
      "vocab": {"<s>": 0, "▁": 1, "a": 2, "▁a": 3, "▁▁": 4, "é": 5, "aé": 6},
      "merges": ["▁ ▁", "▁ a", "a é"]}})");
  for (int byte = 0; byte < 256; ++byte) {
    tree["model"]["vocab"]["<0x" + Hex(byte) + ">"] = byte + 7;
  }
  return tree.dump();
}

std::string Patch(std::string_view file, std::string_view changes) {
  auto tree = nlohmann::json::parse(file);
  tree.merge_patch(nlohmann::json::parse(changes));
  return tree.dump();
}

std::string IntegerField(int number, int value) {
  return {static_cast<char>(number << 3), static_cast<char>(value)};
}

std::string SizedField(int number, std::string_view bytes) {
  return Concat(std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())},
                bytes);
}

std::string SentencePieceModel(int algorithm, const std::string& normalizer) {
  std::string model = Piece("<unk>", 0, 2) + Piece("<s>", 0, kControl) +
                      Piece("</s>", 0, kControl) + Piece("▁", -5) + Piece("a", -5) +
                      Piece("b", -5) + Piece("▁a", -2) + Piece("ab", -1) +
                      Piece("<b>", 0, kUserDefined);
  for (int byte = 0; byte < 256; ++byte) model += Piece("<0x" + Hex(byte) + ">", 0, 6);
  return model + SizedField(2, IntegerField(3, algorithm)) + SizedField(3, normalizer);
}

}  // namespace weft
