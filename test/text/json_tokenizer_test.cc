// The expected ids are those of the tokenizers library on the same files.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>

#include "src/files/file_limits.h"
#include "src/files/model_file.h"
#include "src/text/tokenizer.h"
#include "test/files/paths.h"
#include "test/files/writers.h"
#include "test/text/checks.h"

namespace weft {
namespace {

std::unique_ptr<Tokenizer> Load(std::string_view file, std::string_view changes = "{}") {
  return LoadTokenizer(WriteTemporaryFile("any name", Patch(file, changes)));
}

TEST(JsonTokenizer, MergesByTheRankOfThePair) {
  EXPECT_EQ(Load(kByteLevelJson)->Encode("abc ab a111"), (Tokens{0, 6, 3, 5, 8, 9, 4}));
  EXPECT_EQ(Load(kByteLevelJson, R"({"model": {"merges": [["a", "b"], ["b", "c"], ["ab", "c"]]}})")
                ->Encode("abc"),
            Tokens{7});
  EXPECT_EQ(Load(kByteLevelJson, R"({"model": {"ignore_merges": true}})")->Encode("abc"),
            Tokens{7});
}

TEST(JsonTokenizer, DropsAByteThatHasNoToken) {
  EXPECT_EQ(Load(kByteLevelJson)->Encode("axb"), Tokens{5});
}

TEST(JsonTokenizer, ControlTextStaysTextUnlessAsked) {
  const auto tokenizer = Load(kByteLevelJson);
  EXPECT_EQ(tokenizer->Encode("ab b<|im_end|>"), (Tokens{0, 14, 10, 11, 11, 12}));
  EXPECT_EQ(tokenizer->Encode("ab b<|im_end|>", {.parse_control = true}), (Tokens{0, 14, 13}));
  EXPECT_EQ(Decode(*tokenizer, {8, 13, 14}), " ab b");
}

TEST(JsonTokenizer, TextNeverMergesIntoAControlToken) {
  const auto tokenizer = Load(kByteLevelJson, R"({"model": {"ignore_merges": true},
      "added_tokens": [{"id": 5, "content": "ab", "special": true}]})");
  EXPECT_THAT(tokenizer->Encode("ab"), testing::ElementsAre(0, 1));
}

TEST(JsonTokenizer, AcceptsGapsAndTwoIdsWithOneText) {
  const auto tokenizer = Load(kByteLevelJson, R"({"added_tokens": [{"id": 20, "content": "bc"}]})");
  EXPECT_EQ(tokenizer->size(), 21);
  EXPECT_EQ(Decode(*tokenizer, {6, 13, 19, 20, 21}), "bcbc");
}

TEST(JsonTokenizer, FollowsThePreTokenizers) {
  const auto encode = [](std::string_view first_step, bool use_regex) {
    return Load(kByteLevelJson,
                Concat(R"({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [)", first_step,
                       R"(, {"type": "ByteLevel", "add_prefix_space": false, "use_regex": )",
                       use_regex ? "true" : "false", "}]}}"))
        ->Encode("11 abc");
  };
  EXPECT_EQ(encode(R"({"type": "Digits", "individual_digits": true})", true), (Tokens{4, 4, 8, 6}));
  EXPECT_EQ(encode(R"({"type": "Digits", "individual_digits": false})", true), (Tokens{9, 8, 6}));
  EXPECT_EQ(
      encode(R"({"type": "Split", "pattern": {"Regex": "\\s|c"}, "behavior": "Isolated"})", false),
      (Tokens{9, 3, 5, 2}));
  const auto prefixing = Load(kByteLevelJson, R"({"pre_tokenizer": {"add_prefix_space": true}})");
  EXPECT_EQ(prefixing->Encode(" ab ba"), (Tokens{8, 14, 8}));
}

TEST(JsonTokenizer, SentencePieceFormsDifferInTheLeadingSpace) {
  const auto encode = [](std::string_view changes) {
    return Load(SentencePieceJson(), changes)->Encode(" a  a<s>aéb", {.parse_control = true});
  };
  EXPECT_EQ(encode(R"({"normalizer": {"type": "Sequence", "normalizers": [
      {"type": "Prepend", "prepend": "▁"},
      {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]}})"),
            (Tokens{4, 2, 4, 2, 0, 3, 5, 105}));
  EXPECT_EQ(encode(R"({"pre_tokenizer":
      {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false}})"),
            (Tokens{3, 4, 2, 0, 6, 105}));
  EXPECT_EQ(encode(R"({"pre_tokenizer":
      {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true}})"),
            (Tokens{3, 1, 3, 0, 3, 5, 105}));
  EXPECT_EQ(encode(R"({
      "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
      "pre_tokenizer":
          {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"}})"),
            (Tokens{3, 4, 2, 0, 6, 105}));
}

TEST(JsonTokenizer, TakesTheBeginTokenFromTheTemplate) {
  EXPECT_EQ(Load(kByteLevelJson)->begin_token(), std::nullopt);
  const auto tokenizer =
      Load(kByteLevelJson, R"({"post_processor": {"type": "Sequence", "processors": [
      {"type": "ByteLevel"},
      {"type": "TemplateProcessing",
       "single": [{"SpecialToken": {"id": "<|im_end|>"}}, {"Sequence": {"id": "A"}}],
       "special_tokens": {"<|im_end|>": {"ids": [13]}}}]}})");
  EXPECT_EQ(tokenizer->Encode("a"), Tokens{0});
  EXPECT_EQ(tokenizer->Encode("a", {.add_begin = true}), (Tokens{13, 0}));
}

TEST(JsonTokenizer, ReadsAFolderSavedOnWindows) {
  const std::vector<float> weight = {1};
  const std::string folder =
      WriteModelFolder(R"({"eos_token_id": 2})", {MakeTensor("weight", {1}, weight)});
  EXPECT_EQ(LoadTokenizer(ModelFile::Open(folder)), nullptr);
  std::string file = "\xEF\xBB\xBF";
  for (const char byte : kByteLevelJson) file += byte == '\n' ? "\r\n" : std::string(1, byte);
  WriteFile(folder + "/tokenizer.json", file);
  EXPECT_EQ(EndTokens(*LoadTokenizer(ModelFile::Open(folder))), (Tokens{2, 13}));
  WriteFile(folder + "/tokenizer_config.json", R"({"eos_token": {"content": "b b"}})");
  WriteFile(folder + "/generation_config.json", R"({"eos_token_id": [4, 14, 50256]})");
  for (const char* name : {"", "/tokenizer.json", "/tokenizer_config.json", "/model.safetensors"}) {
    const auto tokenizer = LoadAny(folder + name);
    EXPECT_EQ(tokenizer->Encode("ab"), Tokens{5});
    EXPECT_EQ(EndTokens(*tokenizer), (Tokens{14, 4, 13}));
  }
}

struct Refusal {
  std::string changes;
  std::string cause;
};

void ExpectRefusals(std::string_view file, weft_status status,
                    const std::vector<Refusal>& refusals) {
  for (const Refusal& refusal : refusals) {
    ExpectFailure([&] { Load(file, refusal.changes); }, status, refusal.cause);
  }
}

std::string SplitBy(std::string_view pattern, std::string_view behavior = "Isolated") {
  return Concat(R"({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Split", )",
                R"("pattern": {"Regex": ")", pattern, R"("}, "behavior": ")", behavior,
                R"("}, {"type": "ByteLevel", "add_prefix_space": false}]}})");
}

TEST(JsonTokenizer, RefusesByNameWhatItLacks) {
  ExpectRefusals(kByteLevelJson, weft_status_unsupported_parameter,
                 {{R"({"model": {"type": "Unigram"}})", "Unigram"},
                  {R"({"model": {"dropout": 0.1}})", "dropout"},
                  {R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix"},
                  {R"({"model": {"unk_token": "a"}})", "unknown token"},
                  {R"({"normalizer": {"type": "Lowercase"}})", "Lowercase"},
                  {R"({"normalizer": {"type": "Prepend", "prepend": "▁"}})", "Prepend"},
                  {R"({"pre_tokenizer": {"type": "Whitespace"}})", "Whitespace"},
                  {R"({"pre_tokenizer": null})", "neither byte-level nor SentencePiece"},
                  {R"({"decoder": {"type": "WordPiece"}})", "WordPiece"},
                  {R"({"post_processor": {"type": "RobertaProcessing"}})", "RobertaProcessing"},
                  {R"({"post_processor": {"type": "TemplateProcessing",
           "single": [{"Sequence": {}}, {"SpecialToken": {}}]}})",
                   "single"},
                  {R"({"added_tokens": [{"id": 13, "content": "x", "lstrip": true}]})", "lstrip"},
                  {SplitBy("a", "Removed"), "Removed"},
                  {SplitBy(R"(\\h)"), R"(\h)"},
                  {SplitBy(R"(\\p{Han})"), "{Han}"},
                  {SplitBy("[a-z&&b]"), "&&"},
                  {SplitBy("a{1,3}+"), "}+"},
                  {SplitBy("(*NO_JIT)a"), "'(*'"},
                  {SplitBy("[^a]$"), "'$'"}});
  ExpectRefusals(
      SentencePieceJson(), weft_status_unsupported_parameter,
      {{R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}})", "replacement"},
       {R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
           "added_tokens": [{"id": 4, "content": "▁▁", "normalized": true}]})",
        "added token '▁▁'"},
       {R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
           "model": {"byte_fallback": false}})",
        "byte_fallback"}});
}

TEST(JsonTokenizer, NamesTheDamage) {
  ExpectRefusals(
      kByteLevelJson, weft_status_file_invalid,
      {{R"({"model": {"merges": ["ab"]}})", "the merge 'ab'"},
       {R"({"model": {"merges": ["c a"]}})", "'c' and 'a'"},
       {R"({"model": {"merges": [["a"]]}})", "a merge is neither"},
       {R"({"model": {"merges": [["a", "b", "c"]]}})", "a merge is neither"},
       {R"({"model": {"merges": ["G\u0307 a"]}})", "stand for no byte"},
       {R"({"x": )" + std::string(70, '[') + std::string(70, ']') + "}", "nesting depth"},
       {R"({"model": {"vocab": {")" + std::string(5000, 'a') + R"(": 20}}})", "size of a token"},
       {R"({"model": {"vocab": {"a": -1}}})", "the token 'a'"},
       {R"({"model": {"vocab": {"a": 4000000000}}})", "4000000000"},
       {SplitBy("(a"), "the split pattern '(a'"}});
}

TEST(JsonTokenizer, RefusesFilesPastTheLimits) {
  ExpectRefusals(
      kByteLevelJson, weft_status_file_invalid,
      {{R"({"model": {"vocab": {"a": 1048576}}})", "a token id is 1048576"},
       {R"({"x": ")" + std::string(kMaxStringBytes, 'a') + "\"}", "size of a JSON string"},
       {SplitBy(std::string(4097, 'a')), "the size of a split pattern"}});

  std::string nodes = R"({"x": [)";
  while (nodes.size() < kMaxMetadataBytes / 32) nodes += R"("",)";
  ExpectFailure([&] { LoadContents(nodes); }, weft_status_file_invalid,
                "memory that the tokenizer needs");

  const std::string path = WriteTemporaryFile("tokenizer.json", "{");
  std::filesystem::resize_file(path, kMaxMetadataBytes + 1);
  ExpectFailure([&] { LoadTokenizer(path); }, weft_status_file_invalid, "the tokenizer's size");

  WriteFile(path, WorldFile({}));
  std::filesystem::resize_file(path, kMaxVocabularyBytes + 1);
  ExpectFailure([&] { LoadTokenizer(path); }, weft_status_file_invalid,
                "size of a World vocabulary");

  std::string pieces = R"({"model": {"vocab": {)";
  while (pieces.size() < kMaxVocabularyBytes + 4096)
    pieces += '"' + std::string(1 << 19, 'a') + R"(": 0,)";
  ExpectFailure([&] { LoadContents(pieces); }, weft_status_file_invalid, "the size of all tokens");

  WriteFile(path, Patch(kByteLevelJson, R"({"model": {"vocab": {"x": 2000}}})"));
  std::vector<int> ids(kMaxEndTokens + 1);
  std::iota(ids.begin(), ids.end(), 0);
  WriteFile(std::filesystem::path(path).replace_filename("config.json"),
            nlohmann::json{{"eos_token_id", ids}}.dump());
  ExpectFailure([&] { LoadTokenizer(path); }, weft_status_file_invalid,
                "config.json: the number of end tokens");
}

TEST(JsonTokenizer, StopsAPatternThatTakesMoreThanLinearTime) {
  std::string words;
  for (int i = 0; i < 1000; ++i) words += "aaaaaaaaaaaaaaaaaaaaaaaac";
  const std::string run(100'000, 'a');
  // The first takes exponential time for each word, and the others quadratic time.
  for (const auto& [pattern, text] : std::vector<std::pair<std::string, std::string>>{
           {"(a|aa)+b|.", words}, {"a*+b|.", run}, {"(?=a*b)a|.", run}}) {
    const auto tokenizer = Load(kByteLevelJson, SplitBy(pattern));
    EXPECT_EQ(Decode(*tokenizer, tokenizer->Encode("aab")), "aab");
    EXPECT_EQ(Guard([&, &input = text] { tokenizer->Encode(input); }), weft_status_file_invalid);
    EXPECT_THAT(weft_last_error(), testing::HasSubstr("split pattern takes too many steps"));
  }
}

TEST(JsonTokenizer, APatternOfItsOwnTakesLongRuns) {
  const auto tokenizer =
      Load(kByteLevelJson, SplitBy(R"([^\\r\\n\\p{L}]?\\p{L}+|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+|.)"));
  for (const char byte : {'a', ' ', '1'}) {
    const std::string text = std::string(131072, byte) + "c";
    EXPECT_TRUE(Decode(*tokenizer, tokenizer->Encode(text)) == text) << byte;
  }
}

}  // namespace
}  // namespace weft
