// The target for tokenizers. An input has up to four parts: a vocabulary file or the listing of
// one, a text, tokenizer_config.json and generation_config.json.
#include <algorithm>
#include <array>

#include "src/base/error.h"
#include "test/fuzz/listing.h"
#include "test/fuzz/target.h"
#include "test/text/vocabularies.h"
#include "weft.hpp"
#include "weft_llm.h"

namespace weft::fuzz {
namespace {

using OwnedTokenizer = Owned<weft_llm_tokenizer_t, weft_llm_delete_tokenizer>;
using OwnedStream = Owned<weft_llm_stream_t, weft_llm_delete_stream>;

constexpr std::string_view kSeparator = "\n==\n";
constexpr const char* kText = "abc  a11 <|im_end|>b b\n\n<s>e\u0301 \uC548's\xff\xe2\x96";

std::string_view TakePart(std::string_view& input, std::string_view fallback) {
  const std::string_view part = input.substr(0, input.find(kSeparator));
  input.remove_prefix(std::min(input.size(), part.size() + kSeparator.size()));
  return part.empty() ? fallback : part;
}

void Decode(weft_llm_stream_t stream, std::span<const int32_t> tokens) {
  for (const int32_t& token : tokens) {
    Check(token >= 0, "every token has an id");
    weft_llm_piece piece{};
    Accepted(weft_llm_read_token(stream, token, &token == &tokens.back() ? 1 : 0, &piece));
    Check(std::string(piece.text, piece.text_size).size() == piece.text_size, "text is readable");
  }
}

bool EncodeAndDecode(weft_llm_tokenizer_t tokenizer, std::string_view text, uint32_t flags) {
  std::vector<int32_t> tokens(4 * text.size() + 2);  // Normalization may lengthen the text.
  size_t count = 0;
  if (!Accepted(weft_llm_tokenize(tokenizer, text.size(), text.data(), flags, tokens.size(),
                                  tokens.data(), &count))) {
    return false;
  }
  Decode(CreateOwned<OwnedStream>(weft_llm_create_stream, tokenizer).get(), {tokens.data(), count});
  return true;
}

void Chat(weft_llm_tokenizer_t tokenizer, std::string_view text) {
  weft_llm_stream_t created = nullptr;
  if (!Accepted(weft_llm_create_chat(tokenizer, nullptr, nullptr, &created))) return;
  const OwnedStream chat(created);
  for (int turn = 0; turn < 2; ++turn) {
    size_t count = 0;
    const int32_t* tokens = nullptr;
    if (!Accepted(weft_llm_encode_turn(chat.get(), text.size(), text.data(), &count, &tokens)))
      return;
    Decode(chat.get(), std::vector(tokens, tokens + count));
  }
}

bool Run(std::string_view input) {
  const std::string_view file = TakePart(input, "");
  const std::string_view text = TakePart(input, kText);
  WriteMemoryFile("tokenizer_config.json", TakePart(input, "{}"));
  WriteMemoryFile("generation_config.json", TakePart(input, "{}"));
  const std::optional<Listing> listing = Listing::Parse(file);
  // A file of this name may be of any kind, and brings in the other two.
  const std::string path =
      WriteMemoryFile("vocab.txt", listing ? listing->ToGguf() : std::string(file));

  weft_llm_tokenizer_t loaded = nullptr;
  if (!Accepted(weft_llm_load_tokenizer(path.c_str(), &loaded))) return false;
  const OwnedTokenizer tokenizer(loaded);
  Chat(loaded, text);
  return EncodeAndDecode(loaded, text, 0) &&
         EncodeAndDecode(loaded, text, WEFT_LLM_FLAG_ADD_BEGIN | WEFT_LLM_FLAG_PARSE_CONTROL);
}

// `settings` has more members of the JSON object. Bytes get tokens if they have a prefix.
Listing GgufVocabulary(std::string_view settings, std::string_view byte_prefix,
                       std::string_view byte_suffix) {
  std::string tokens = R"("<s>","<|im_end|>","<|im_start|>","a","b","ab","b b")";
  std::string types = "3,3,4,1,1,1,4";
  std::string scores = "0.0,0.0,0.0,-1.0,-1.0,-2.0,0.0";
  for (int byte = 0; byte < 256 && !byte_prefix.empty(); ++byte) {
    tokens += Concat(",\"", byte_prefix, Hex(byte), byte_suffix, "\"");
    types += ",6";
    scores += ",0.0";
  }
  return {Concat("{", settings, R"(,"tokenizer.ggml.bos_token_id":0,"general.sampling.top_k":3)",
                 R"(,"tokenizer.ggml.eos_token_id":1,"tokenizer.ggml.tokens":[)", tokens,
                 R"(],"tokenizer.ggml.token_type":[)", types, R"(],"tokenizer.ggml.scores":[)",
                 scores, "]}")};
}

std::vector<std::string> Seeds() {
  constexpr std::string_view kSteps = R"json({"normalizer": {"type": "NFC"},
      "added_tokens": [{"id": 13, "content": "<|im_end|>"}, {"id": 14, "content": "<|im_start|>"}],
      "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"},
        {"type": "Split", "behavior": "Isolated",
         "pattern": {"Regex": "(?i:'s)|[^\\r\\p{L}]?\\p{L}+|\\p{N}{1,3}|\\s+(?!\\S)"}},
        {"type": "ByteLevel", "add_prefix_space": false}]},
      "post_processor": {"type": "TemplateProcessing", "special_tokens": {"s": {"ids": [14]}},
        "single": [{"SpecialToken": {"id": "s"}}, {"Sequence": {}}]}})json";
  constexpr std::string_view kMetaspace = R"({"decoder": {"type": "ByteFallback"},
      "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}})";
  constexpr std::string_view kConfig = R"({"eos_token": {"content": "<|im_end|>"},
      "added_tokens_decoder": {"265": {"content": "<x>", "special": true}}, "chat_template":
      "{# a #}{% set default_system_message = 'a\\n' + today %}{{ '<|im_start|>' }}<|im_end|>"})";
  const std::string others = Concat(kSeparator, kText, kSeparator, kConfig, kSeparator,
                                    R"({"eos_token_id": [1], "top_p": 0.9, "do_sample": false})");
  std::vector<std::string> seeds = {
      std::string(kByteLevelJson), Patch(kByteLevelJson, kSteps) + others,
      Patch(SentencePieceJson(), kMetaspace), SentencePieceModel() + others,
      WorldFile({"257 'ab' 2", "259 '\\uC548' 3"})};
  for (const Listing& listing : {
           GgufVocabulary(R"("tokenizer.ggml.model":"gpt2","tokenizer.ggml.pre":"qwen2",)"
                          R"("tokenizer.ggml.merges":["a b"],)"
                          R"("tokenizer.chat_template":"<|im_start|><|im_end|>")",
                          "", ""),
           GgufVocabulary(R"("tokenizer.ggml.model":"llama")", "<0x", ">"),
           GgufVocabulary(R"("tokenizer.ggml.model":"rwkv")", "\\\\x", ""),
       }) {
    seeds.insert(seeds.end(), {listing.Text(), listing.ToGguf()});
  }
  return seeds;
}

}  // namespace

const Target kVocabulary = {"vocabulary", Run, Seeds};

}  // namespace weft::fuzz
