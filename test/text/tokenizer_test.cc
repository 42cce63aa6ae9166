#include "src/text/tokenizer.h"

#include <pthread.h>

#include <filesystem>
#include <iterator>
#include <random>
#include <sstream>

#include "src/files/model_file.h"
#include "src/text/unicode.h"
#include "test/files/paths.h"
#include "test/files/writers.h"
#include "test/text/checks.h"

namespace weft {
namespace {

std::string Repeat(std::string_view part, size_t count) {
  std::string text;
  while (count-- > 0) text += part;
  return text;
}

TEST(ByteTokenizer, MapsEachByteToItsValue) {
  const auto tokenizer = MakeByteTokenizer();
  EXPECT_EQ(tokenizer->size(), 256);
  EXPECT_EQ(tokenizer->Encode({"a\0\xFF", 3}, {.add_begin = true}), (Tokens{97, 0, 255}));
  EXPECT_EQ(Decode(*tokenizer, {-1, 97, 256, 255}), "a\xFF");
  EXPECT_EQ(EndTokens(*tokenizer), Tokens{});
}

// ---- World vocabulary files

TEST(WorldFile, ReadsEveryFormOfLiteralHoweverItWasSaved) {
  const Strings lines = {R"(257 '\x80' 2)", R"(258 b'\x80\x81' 2)", R"(259 "' 1" 3)",
                         R"(261 '\u2002\t\\\'é\r\n' 10)"};
  for (const std::string& file : {WorldFile(lines), "\xEF\xBB\xBF" + WorldFile(lines, "\r\n"),
                                  WorldFile(lines, "\r"), WorldFile(lines, " \n\n")}) {
    const auto tokenizer = LoadContents(file);
    EXPECT_EQ(tokenizer->Encode("\xC2\x80\x80\x81' 1\u2002\t\\'é\r\n' "),
              (Tokens{257, 258, 259, 261, 40, 33}));
    EXPECT_EQ(Decode(*tokenizer, {0, 260, 262}), "");
  }
}

TEST(WorldFile, NamesTheLineAtFault) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"257 'ab' 3", "the token has 2 bytes, not 3"},
           {"257 'ab", "expected an id"},
           {"257 ab 2", "the token is not in quotes"},
           {"7 'ab' 2", "the id 7 is out of order"},
           {"x 'ab' 2", "'x' is not a number"},
           {R"(257 '\x4' 1)", "a token ends inside an escape"},
           {"999999999 'ab' 2", "the number of tokens is 1048577"}}) {
    const std::string file = WorldFile({line});
    ExpectFailure([&] { LoadContents(file); }, weft_status_file_invalid, "line 257: " + cause);
  }
  ExpectFailure([] { LoadContents("1 '\\x00' 1\n"); }, weft_status_file_invalid, "for the byte 1");
}

TEST(LoadTokenizer, SaysWhatAForeignFileIs) {
  ExpectFailure([] { LoadContents("hello"); }, weft_status_file_invalid, "not a tokenizer.json");
  ExpectFailure([] { LoadContents("<!DOCTYPE html>"); }, weft_status_file_invalid, "HTML");
  ExpectFailure([] { LoadContents("{}"); }, weft_status_file_invalid, "not a tokenizer");
  EXPECT_EQ(LoadTokenizer(MakeTemporaryFolder()), nullptr);
}

// ---- GGUF

TEST(GgufTokenizer, UnescapesWorldTokens) {
  Strings tokens = {"<s>"};
  for (int byte = 0; byte < 256; ++byte) tokens.push_back("\\x" + Hex(byte));
  tokens.insert(tokens.end(), {R"(\n\n)", R"(\xc3\xa9\\\')", "[PAD259]"});
  std::vector<int32_t> types(tokens.size(), kNormal);
  types.front() = kControl;
  types.back() = kUnused;
  const auto tokenizer =
      LoadContents(GgufVocabulary({{"model", "rwkv"}, {"tokens", tokens}, {"token_type", types}}));
  EXPECT_EQ(tokenizer->Encode("\n\né\\'<s>", {true, true}), (Tokens{257, 258, 61, 116, 63}));
  EXPECT_EQ(tokenizer->Encode("[PAD259]").size(), 8);
  EXPECT_EQ(Decode(*tokenizer, {0, 259}), "");
  EXPECT_EQ(EndTokens(*tokenizer), Tokens{0});
}

TEST(GgufTokenizer, SplitsByEachFamilysRule) {
  const std::string text = "1234.aB'Sx";
  for (const auto& [pre, expected] :
       std::vector<std::pair<std::string, std::string>>{{"gpt-2", "1234|.|aB|'|Sx|"},
                                                        {"smollm", "1|2|3|4|.|aB|'|Sx|"},
                                                        {"llama-bpe", "123|4|.aB|'S|x|"},
                                                        {"qwen2", "1|2|3|4|.aB|'S|x|"},
                                                        {"tekken", "1|2|3|4|.a|B|'Sx|"},
                                                        {"gpt-4o", "123|4|.a|B'S|x|"}}) {
    // Every substring is a piece and any two may join, so tokens end only where words do.
    Strings pieces;
    Strings merges;
    for (size_t begin = 0; begin < text.size(); ++begin) {
      for (size_t size = 1; begin + size <= text.size(); ++size) {
        pieces.push_back(text.substr(begin, size));
        for (size_t cut = 1; cut < size; ++cut)
          merges.push_back(text.substr(begin, size).insert(cut, " "));
      }
    }
    const auto tokenizer = LoadContents(
        GgufVocabulary({{"model", "gpt2"}, {"pre", pre}, {"tokens", pieces}, {"merges", merges}}));
    std::string words;
    for (const Token token : tokenizer->Encode(text)) words += Concat(tokenizer->Bytes(token), "|");
    EXPECT_EQ(words, expected) << pre;
  }
}

std::unique_ptr<Tokenizer> LoadChatVocabulary(const std::string& pre,
                                              std::vector<GgufEntry> entries = {}) {
  entries.insert(
      entries.end(),
      {{"model", "gpt2"},
       {"pre", pre},
       {"tokens",
        Strings{"a", "b", "ab", "<", ">", "<s>", "<|eot_id|>", "<b>", "[PAD8]", "a", "bb"}},
       {"token_type", std::vector<int32_t>{kNormal, kNormal, kNormal, kNormal, kNormal, kControl,
                                           kControl, kUserDefined, kUserDefined, kNormal, kUnused}},
       {"merges", Strings{}},
       {"bos_token_id", 5U}});
  return LoadContents(GgufVocabulary(entries));
}

TEST(GgufTokenizer, Llama3KeepsWholeWordsAndWantsOneBeginToken) {
  const auto llama = LoadChatVocabulary("llama-bpe");
  EXPECT_EQ(llama->Encode("ab"), Tokens{2});
  EXPECT_EQ(llama->Encode("ab", {.add_begin = true}), (Tokens{5, 2}));
  EXPECT_EQ(llama->Encode("<s>ab", {.add_begin = true, .parse_control = true}), (Tokens{5, 2}));
  EXPECT_EQ(LoadChatVocabulary("llama-bpe", {{"add_bos_token", false}})->begin_token(),
            std::nullopt);
  EXPECT_EQ(LoadChatVocabulary("qwen2")->Encode("ab", {.add_begin = true}), (Tokens{9, 1}));
}

TEST(GgufTokenizer, QwenNormalizesUnlessTheFileSaysOtherwise) {
  EXPECT_EQ(LoadChatVocabulary("qwen2")->Encode("ba\u0301"), Tokens{1});
  EXPECT_EQ(LoadChatVocabulary("qwen2", {{"normalizer.nfc", false}})->Encode("ba\u0301"),
            (Tokens{1, 9}));
}

TEST(GgufTokenizer, HonoursTokenTypes) {
  const auto tokenizer = LoadChatVocabulary("qwen2", {{"eos_token_id", 4U}});
  EXPECT_EQ(tokenizer->Encode("b<b>bb"), (Tokens{1, 7, 1, 1}));
  EXPECT_EQ(Decode(*tokenizer, {0, 5, 6, 7, 8, 9, 10, 11, 151935}), "a<b>a");
  EXPECT_EQ(EndTokens(*tokenizer), (Tokens{4, 6}));
}

TEST(GgufTokenizer, SentencePieceMergesByScoreAndFallsBackToBytes) {
  Strings tokens = {"▁", "a", "b", "ab", "ba", "aa", "éa"};
  std::vector<float> scores = {0, 0, 0, -2, 1, -3, -1};
  for (int byte = 0; byte < 256; ++byte) tokens.push_back("<0x" + Hex(byte) + ">");
  scores.resize(tokens.size());
  const auto load = [&](bool prefix) {
    return LoadContents(GgufVocabulary({{"model", "llama"},
                                        {"tokens", tokens},
                                        {"scores", scores},
                                        {"add_space_prefix", prefix}}));
  };
  EXPECT_EQ(load(true)->Encode("aba aaa"), (Tokens{0, 1, 4, 0, 5, 1}));
  EXPECT_EQ(load(false)->Encode("éaé\xFF"), (Tokens{6, 7 + 0xC3, 7 + 0xA9, 7 + 0xFF}));
  EXPECT_EQ(load(true)->Encode(""), Tokens{});
  scores.pop_back();
  ExpectFailure([&] { load(true); }, weft_status_file_invalid, "262 entries for 263 tokens");
}

TEST(GgufTokenizer, RefusesByName) {
  constexpr weft_status kUnsupported = weft_status_unsupported_parameter;
  for (const char* pre : {"falcon", "default", ""}) {
    ExpectFailure([&] { LoadChatVocabulary(pre); }, kUnsupported, Concat("'", pre, "'"));
  }
  for (const char* flag : {"add_eos_token", "add_space_prefix", "remove_extra_whitespaces"}) {
    ExpectFailure([&] { LoadChatVocabulary("qwen2", {{flag, true}}); }, kUnsupported, flag);
  }
  ExpectFailure([] { LoadContents(GgufVocabulary({{"model", "bert"}})); }, kUnsupported, "'bert'");
  ExpectFailure(
      [] {
        LoadChatVocabulary("qwen2", {{"eos_token_id", 11U}});
      },
      weft_status_file_invalid, "the end token 11");
}

TEST(GgufTokenizer, MayBeAbsent) {
  for (const std::string& file : {GgufVocabulary({}), GgufVocabulary({{"model", "no_vocab"}})}) {
    EXPECT_EQ(LoadContents(file), nullptr);
  }
}

// ---- Real vocabularies

constexpr const char* kWorld = "rwkv_vocab_v20230424.txt";
constexpr const char* kNeox = "20B_tokenizer.json";
constexpr const char* kGpt2 = "ggml-vocab-gpt-2.gguf";
constexpr const char* kLlama2 = "ggml-vocab-llama-spm.gguf";

class RealVocabulary : public testing::Test {
 protected:
  void SetUp() override { WEFT_SKIP_WITHOUT_TEST_DATA(); }
  static std::string Path(std::string_view name) {
    return TestDataPath(Concat("tokenizers/", name));
  }
};

TEST_F(RealVocabulary, World) {
  const auto world = LoadTokenizer(Path(kWorld));
  EXPECT_EQ(world->Encode("Hello, world!\n\n"), (Tokens{33155, 45, 40213, 34, 261}));
  EXPECT_EQ(world->Encode("I'll 'd test блабла"),
            (Tokens{74, 5229, 274, 101, 32223, 5092, 27980, 2795, 27980}));
  EXPECT_EQ(world->Encode(" 以下は、"), (Tokens{33, 10399, 10258, 10139, 10079}));
  EXPECT_EQ(world->Encode("<|endoftext|>", {true, true}),
            (Tokens{61, 125, 25258, 7588, 2318, 125, 63}));
  EXPECT_EQ(Decode(*world, {0, 65530, 65531, 65532, 65533, 65534, 65535}), "");
  EXPECT_EQ(world->size(), 65530);
  EXPECT_EQ(EndTokens(*world), Tokens{0});
  for (Token token = 1; token < 65530; ++token)
    ASSERT_EQ(world->Encode(world->Bytes(token)), Tokens{token});
}

TEST_F(RealVocabulary, GgufMatchesThePublishedVectors) {
  constexpr std::string_view kSeparator = "\n__ggml_vocab_test__\n";
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(Path(""))) {
    if (entry.path().extension() != ".inp") continue;
    const std::string name = entry.path().stem();
    SCOPED_TRACE(name);
    ++count;
    const auto tokenizer = LoadAny(Path(name));
    std::string texts = ReadFile(Path(name + ".inp"));
    std::istringstream lines(ReadFile(Path(name + ".out")));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream ids(line);
      const std::string text = texts.substr(0, texts.find(kSeparator));
      texts.erase(0, text.size() + kSeparator.size());
      EXPECT_EQ(tokenizer->Encode(text), Tokens(std::istream_iterator<Token>(ids), {})) << text;
    }
    EXPECT_EQ(texts, "");
  }
  EXPECT_GE(count, 2);
}

// The ids come from the tokenizers library.
TEST_F(RealVocabulary, NeoxNormalizesAndFindsRunsOfSpaces) {
  const auto neox = LoadTokenizer(Path(kNeox));
  EXPECT_EQ(neox->size(), 50277);
  EXPECT_EQ(neox->Encode("if x:\n    cafe\u0301 \u180E!"),
            (Tokens{338, 1269, 27, 187, 50274, 68, 2320, 860, 209, 157, 243, 225, 2}));
  EXPECT_EQ(neox->Encode("a<|endoftext|>"), (Tokens{66, 29, 93, 423, 1171, 1156, 49651}));
  EXPECT_EQ(neox->Encode("a<|endoftext|>", {true, true}), (Tokens{66, 0}));
  EXPECT_EQ(Decode(*neox, neox->Encode("\u1100\u1161\u11A7 e\u0301\x80\u0301")),
            "가\u11A7 é\x80\u0301");
  EXPECT_EQ(EndTokens(*neox), Tokens{0});
}

TEST_F(RealVocabulary, InvalidUtf8RoundTrips) {
  std::mt19937 random(1);
  std::string text = "cut \xE2\x82 long \xC0\x80 surrogate \xED\xA0\x80 ";
  while (text.size() < 20000) text += static_cast<char>(random());
  text += "\xF0\x9F";
  for (const std::string_view name : {kWorld, kGpt2, kLlama2}) {
    const auto tokenizer = LoadAny(Path(name));
    EXPECT_TRUE(Decode(*tokenizer, tokenizer->Encode(text)) ==
                (name == kLlama2 ? " " + text : text))
        << name;
  }
}

void RunOnSmallStack(std::function<void()> action) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, size_t{128} << 10), 0);
  const auto run = [](void* argument) -> void* {
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &action), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// Quadratic work on these would outlast the test's time limit.
TEST_F(RealVocabulary, LongRunsNeedLittleTimeAndStack) {
  for (const std::string_view name : {kWorld, kNeox, kGpt2, kLlama2}) {
    const auto tokenizer = LoadAny(Path(name));
    for (const char* part : {"Z", " ", "的", "\n", "0", "\u0301", "\x80"}) {
      const std::string text = Repeat(part, 131072) + "x";
      Tokens tokens;
      RunOnSmallStack([&] { tokens = tokenizer->Encode(text); });
      EXPECT_TRUE(Decode(*tokenizer, tokens) == (name == kLlama2 ? " " + text : text))
          << name << part;
    }
  }
}

TEST(Nfc, OrdersALongRunOfMarks) {
  constexpr size_t kPairs = 262144;
  EXPECT_TRUE(ToNfc("a" + Repeat("\u0301\u0323", kPairs)) ==
              "\u1EA1" + Repeat("\u0323", kPairs - 1) + Repeat("\u0301", kPairs));
}

TEST(GgufTokenizer, EverySplitRuleTakesLongRuns) {
  for (const char* pre : {"smollm", "llama-bpe", "qwen2", "gpt-4o", "tekken"}) {
    const auto tokenizer =
        LoadContents(GgufVocabulary({{"model", "gpt2"},
                                     {"pre", pre},
                                     {"tokens", Strings{"Z", "Ġ", "ç", "ļ", "Ħ"}},
                                     {"merges", Strings{}}}));
    for (const char* part : {"Z", " ", "的"}) {
      const std::string text = Repeat(part, 131072) + "Z";
      RunOnSmallStack(
          [&] { EXPECT_EQ(tokenizer->Encode(text).size(), text.size()) << pre << part; });
    }
  }
}

}  // namespace
}  // namespace weft
