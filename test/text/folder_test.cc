// Tokenizers and their settings as folders hold them, and the GGUF keys written from those.
#include <map>
#include <random>

#include "src/files/atomic_file.h"
#include "src/files/gguf_metadata.h"
#include "src/text/chat.h"
#include "src/text/gguf_writer.h"
#include "test/text/checks.h"

namespace weft {
namespace {

using Files = std::map<std::string, std::string>;

std::string WriteFolder(const Files& files) {
  const std::vector<float> weight = {1};
  std::string folder = WriteModelFolder("{}", {MakeTensor("weight", {1}, weight)});
  for (const auto& [name, contents] : files) WriteFile(Concat(folder, "/", name), contents);
  return folder;
}

std::unique_ptr<Tokenizer> LoadFolder(const Files& files) {
  return LoadTokenizer(ModelFile::Open(WriteFolder(files)));
}

std::string Json(
    std::string_view pre_tokenizer = R"({"type": "ByteLevel", "add_prefix_space": false})") {
  return Concat(R"({"normalizer": {"type": "NFC"}, "pre_tokenizer": )", pre_tokenizer, R"(,
    "added_tokens": [{"id": 7, "content": "<|im_end|>"}, {"id": 8, "content": "b b"},
                     {"id": 10, "content": "<x>", "special": true}],
    "model": {"vocab": {"a": 0, "b": 1, "Ġ": 2, "Ġa": 3, "Ã": 4, "¡": 5, "Ã¡": 6},
              "merges": [["Ġ", "a"], ["Ã", "¡"]]}})");
}

TEST(Folder, MayHoldOnlySentencePiecesModel) {
  const auto tokenizer = LoadFolder(
      {{"tokenizer.model", SentencePieceModel()}, {"tokenizer_config.json", R"({"eos_token": "<x>",
          "added_tokens_decoder": {"265": {"content": "<x>", "special": true}}})"}});
  EXPECT_EQ(tokenizer->Encode("ab ac", {.add_begin = true}), (Tokens{1, 3, 7, 6, 'c' + 9}));
  EXPECT_EQ(Decode(*tokenizer, {0, 1, 6, 8, 265}), " a<b>");
  EXPECT_EQ(EndTokens(*tokenizer), (Tokens{2, 265}));
}

TEST(SentencePiece, RefusesByNameAndSurvivesAnyCut) {
  for (const auto& [model, cause] :
       Files{{SentencePieceModel(1), "model_type"},
             {SentencePieceModel(2, SizedField(1, "x")), "remove_extra"},
             {SentencePieceModel(2, SizedField(2, "x")), "normalization"}}) {
    const std::string& file = model;
    ExpectFailure([&] { LoadContents(file); }, weft_status_unsupported_parameter, cause);
  }
  const std::string whole = SentencePieceModel();
  for (size_t size = 5; size < whole.size(); size += 37) {
    ExpectFailure([&] { LoadContents(whole.substr(0, size)); }, weft_status_file_invalid,
                  "cut short");
  }
}

TEST(Folder, MayHoldEitherFormOfWorld) {
  std::string literals = "b'<s>'\r\n";
  for (int byte = 0; byte < 256; ++byte) literals += "b'\\x" + Hex(byte) + "'\r\n";
  for (const Files::value_type& file :
       Files{{"rwkv_vocab_v20230424.txt", WorldFile({"257 'a ' 2"})},
             {"vocab.txt", literals + "b'a '"}}) {
    const auto tokenizer =
        LoadFolder({file,
                    {"generation_config.json", R"({"eos_token_id": 2})"},
                    {"tokenizer_config.json", R"({"eos_token": "\n\n", "chat_template": "T"})"}});
    EXPECT_EQ(tokenizer->Encode("a b"), (Tokens{257, 99}));
    EXPECT_EQ(EndTokens(*tokenizer), Tokens{0});
    EXPECT_EQ(tokenizer->conventions().chat_template, "T");
  }
}

TEST(Folder, RwkvsOwnFileFindsTheVocabularyOfItsSizeBesideIt) {
  const std::string folder = WriteFolder({{"rwkv_vocab_v20230424.txt", WorldFile({})}});
  for (const uint32_t rows : {256, 65536}) {
    WriteFile(folder + "/model.bin",
              RwkvBinBytes({rows, 1, 1},
                           {MakeTensor("emb.weight", {rows, 1}, std::vector<float>(rows))}));
    EXPECT_EQ(LoadTokenizer(ModelFile::Open(folder + "/model.bin")) != nullptr, rows == 65536);
  }
}

TEST(Folder, SaysWhatToDoAboutOtherTokenizers) {
  ExpectFailure(
      [] {
        LoadFolder({{"vocab.json", "{}"}});
      },
      weft_status_unsupported_parameter, "save it as tokenizer.json");
  ExpectFailure(
      [] {
        LoadFolder({{"tokenizer.model", "IQ== 0\n"}});
      },
      weft_status_file_invalid, "tokenizer.model: not a");
}

TEST(Folder, PrefersTheTemplatesOwnFile) {
  Files files = {
      {"tokenizer.json", Json()},
      {"tokenizer_config.json", R"({"chat_template": [{"name": "default", "template": "A"},
                                                          {"name": "tool_use", "template": "X"}]})"}};
  EXPECT_EQ(LoadFolder(files)->conventions().chat_template, "A");
  files["chat_template.json"] = R"({"chat_template": "B"})";
  EXPECT_EQ(LoadFolder(files)->conventions().chat_template, "B");
  files["chat_template.jinja"] = "C";
  EXPECT_EQ(LoadFolder(files)->conventions().chat_template, "C");
}

SamplerSettings Defaults(const std::string& config) {
  return LoadFolder({{"tokenizer.json", Json()}, {"generation_config.json", config}})
      ->conventions()
      .sampling.AppliedTo({.temperature = 0.5F, .top_k = 7});
}

TEST(Folder, GivesTheSamplingDefaults) {
  const SamplerSettings settings =
      Defaults(R"({"temperature": null, "top_k": -1, "top_p": 0.25, "repetition_penalty": 2})");
  EXPECT_EQ(settings.temperature, 0.5F);
  EXPECT_EQ(settings.top_k, 0);
  EXPECT_EQ(settings.top_p, 0.25F);
  EXPECT_EQ(settings.repetition_penalty, 2);
  EXPECT_EQ(Defaults(R"({"do_sample": false, "temperature": 1})").temperature, 0);
  ExpectFailure([] { Defaults(R"({"top_p": 95})"); }, weft_status_file_invalid,
                "generation_config.json: top-p");
}

TEST(Folder, DamagedFilesWorkOrFailCleanly) {
  const std::string chat_template = R"({# a #}{% set default_system_message = 'b\n' + today %}
                                       {{ "<|im_start|>assistant\n" }}<|im_end|>)";
  std::mt19937 random(1);
  for (const auto& [name, whole] : Files{{"tokenizer.json", Json()},
                                         {"tokenizer.model", SentencePieceModel()},
                                         {"vocab.txt", WorldFile({"257 'ab' 2"})},
                                         {"chat_template.jinja", chat_template}}) {
    const std::string folder = WriteFolder({{"chat_template.jinja", chat_template}});
    if (name == "chat_template.jinja") WriteFile(folder + "/tokenizer.json", Json());
    const char* format = name == "tokenizer.model" ? "llama2" : "";
    for (int round = 0; round < 300; ++round) {
      std::string damaged = whole;
      damaged.replace(random() % whole.size(), random() % 4, whole, random() % whole.size(),
                      random() % 4);
      WriteFile(Concat(folder, "/", name), damaged);
      const weft_status status = Guard([&] {
        const auto tokenizer = LoadTokenizer(folder);
        const Tokens tokens = Chat(*tokenizer, format, 0).EncodeNextTurn({}, "ab a\xFF é");
        for (const Token token : tokens) ASSERT_LT(static_cast<size_t>(token), tokenizer->size());
      });
      ASSERT_THAT(status, testing::AnyOf(weft_status_success, weft_status_file_invalid,
                                         weft_status_unsupported_parameter))
          << weft_last_error();
    }
  }
}

// ---- Writing GGUF

ModelFile ToGguf(const std::string& folder, size_t rows, const std::string& tokenizer = "") {
  GgufMetadata metadata;
  WriteGgufVocabulary(ModelFile::Open(folder), tokenizer, rows, metadata);
  const std::string path = MakeTemporaryFolder() + "/vocabulary.gguf";
  AtomicFile file(path);
  WriteGguf(metadata, {}, {}, {}, file);
  file.Commit();
  return ModelFile::Open(path);
}

TEST(GgufVocabulary, HoldsAByteLevelTokenizerAndItsSettings) {
  const ModelFile file =
      ToGguf(WriteFolder({{"tokenizer.json", Json()},
                          {"chat_template.jinja", "T"},
                          {"generation_config.json",
                           R"({"eos_token_id": [10, 7, 1], "top_k": 20, "min_p": 0.5})"}}),
             12);
  const Metadata& keys = file.metadata();
  EXPECT_EQ(keys.Get<Strings>("tokenizer.ggml.tokens"),
            (Strings{"a", "b", "Ġ", "Ġa", "Ã", "¡", "Ã¡", "<|im_end|>", "b b", "[PAD9]", "<x>",
                     "[PAD11]"}));
  EXPECT_THAT(keys.Get<std::vector<int64_t>>("tokenizer.ggml.token_type"),
              testing::ElementsAre(1, 1, 1, 1, 1, 1, 1, 3, 4, 5, 3, 5));
  EXPECT_EQ(keys.Get<std::string>("tokenizer.ggml.pre"), "gpt-2");
  EXPECT_EQ(keys.Get<size_t>("general.sampling.top_k"), 20);
  const auto tokenizer = LoadTokenizer(file);
  EXPECT_EQ(tokenizer->Encode("a\u0301 ab b", {.add_begin = true}), (Tokens{6, 3, 8}));
  EXPECT_EQ(EndTokens(*tokenizer), (Tokens{10, 1, 7}));
  EXPECT_EQ(tokenizer->conventions().chat_template, "T");
  EXPECT_EQ(tokenizer->conventions().sampling.min_p, 0.5F);
}

TEST(GgufVocabulary, HoldsSentencePieceFromEitherFile) {
  std::string json = R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false},
      "model": {"byte_fallback": true, "merges": ["a b", "▁ a"],
                "vocab": {"▁": 3, "a": 4, "b": 5, "▁a": 6, "ab": 7)";
  for (int byte = 0; byte < 256; ++byte) json += Concat(", \"<0x", Hex(byte), ">\": ", byte + 9);
  for (const Files::value_type& file :
       Files{{"tokenizer.model", SentencePieceModel()}, {"tokenizer.json", json + "}}}"}}) {
    EXPECT_EQ(LoadTokenizer(ToGguf(WriteFolder({file}), 272))->Encode("ab ac"),
              (Tokens{3, 7, 6, 'c' + 9}));
  }
}

TEST(GgufVocabulary, HoldsWorldOrNothing) {
  const std::string folder = WriteFolder({});
  const ModelFile file =
      ToGguf(folder, 260, WriteTemporaryFile("world", WorldFile({R"(257 '\\é\n' 4)"})));
  EXPECT_EQ(file.metadata().Get<Strings>("tokenizer.ggml.tokens").at(257), R"(\x5c\xc3\xa9\x0a)");
  EXPECT_EQ(LoadTokenizer(file)->Encode("\\é\n\\"), (Tokens{257, '\\' + 1}));
  EXPECT_EQ(LoadTokenizer(ToGguf(folder, 260, file.path()))->Encode("\\é\n"), Tokens{257});
  EXPECT_EQ(LoadTokenizer(ToGguf(folder, 256)), nullptr);
}

TEST(GgufVocabulary, RefusesWhatItCannotHold) {
  const auto expect = [](const std::string& json, size_t rows, weft_status status,
                         const char* cause) {
    ExpectFailure([&] { ToGguf(WriteFolder({{"tokenizer.json", json}}), rows); }, status, cause);
  };
  constexpr weft_status kUnsupported = weft_status_unsupported_parameter;
  expect(Json(R"({"type": "ByteLevel"})"), 11, kUnsupported, "add_prefix_space");
  expect(Json(R"({"type": "ByteLevel", "add_prefix_space": false, "use_regex": false})"), 11,
         kUnsupported, "split rule");
  expect(Json(), 5, kUnsupported, "past the model's embedding");
  expect(Json(), 100, weft_status_invalid_parameter, "cannot belong");
}

}  // namespace
}  // namespace weft
