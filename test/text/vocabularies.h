// Small vocabulary files for tests.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Types of token in GGUF and SentencePiece files.
enum : int32_t { kNormal = 1, kControl = 3, kUserDefined, kUnused };

// Two digits in upper case.
std::string Hex(int byte);

// Byte n has the id n + 1.
std::string WorldFile(const std::vector<std::string>& more_lines, std::string_view line_end = "\n");

constexpr std::string_view kByteLevelJson = R"({
  "added_tokens": [
    {"id": 13, "content": "<|im_end|>", "special": true, "normalized": false},
    {"id": 14, "content": "b b", "special": false, "normalized": true}],
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "decoder": {"type": "ByteLevel"},
  "model": {
    "type": "BPE",
    "vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "1": 4, "ab": 5, "bc": 6, "abc": 7, "Ġa": 8, "11": 9,
              "<": 10, "|": 11, ">": 12},
    "merges": ["b c", "a b", "ab c", "Ġ a", "1 1"]}})";

// Lacks a normalizer or a pre-tokenizer. Byte n has the id n + 7.
std::string SentencePieceJson();

// `changes` is a JSON merge patch.
std::string Patch(std::string_view file, std::string_view changes);

// Fields of a protocol buffer, for numbers below 16 and values or sizes below 128.
std::string IntegerField(int number, int value);
std::string SizedField(int number, std::string_view bytes);

// Byte n has the id n + 9.
std::string SentencePieceModel(int algorithm = 2,
                               const std::string& normalizer = IntegerField(4, 0));

}  // namespace weft
