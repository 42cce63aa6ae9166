// Tokenizers, samplers, streams and generation through weft_llm.h.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "test/files/paths.h"
#include "test/models/chain_model.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/test_model.h"

namespace weft::test {
namespace {

using OwnedTokenizer = Owned<weft_llm_tokenizer_t, weft_llm_delete_tokenizer>;
using OwnedSampler = Owned<weft_llm_sampler_t, weft_llm_delete_sampler>;
using Tokens = std::vector<int32_t>;

constexpr const char* kWorld = "tokenizers/rwkv_vocab_v20230424.txt";

OwnedTokenizer OpenTokenizer(const std::string& path) {
  return CreateOwned<OwnedTokenizer>(weft_llm_load_tokenizer, path.c_str());
}

Tokens Encode(const OwnedTokenizer& tokenizer, std::string_view text, uint32_t flags = 0) {
  size_t count = 0;
  EXPECT_EQ(weft_llm_tokenize(tokenizer.get(), text.size(), text.data(), flags, 0, nullptr, &count),
            weft_status_reallocation_required);
  Tokens tokens(count);
  ThrowIfFailed(weft_llm_tokenize(tokenizer.get(), text.size(), text.data(), flags, count,
                                  tokens.data(), &count));
  return tokens;
}

std::string BytesOf(const OwnedTokenizer& tokenizer, int32_t token) {
  size_t size = 0;
  const char* bytes = nullptr;
  ThrowIfFailed(weft_llm_get_token_bytes(tokenizer.get(), token, &size, &bytes));
  return {bytes, size};
}

TEST(Tokenizer, LoadsFromAFileOfItsOwn) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  const OwnedTokenizer world = OpenTokenizer(TestDataPath(kWorld));
  EXPECT_EQ(Encode(world, "Hello, world!\n\n"), (Tokens{33155, 45, 40213, 34, 261}));
  EXPECT_EQ(BytesOf(world, 261), "\n\n");
  EXPECT_EQ(BytesOf(world, 65535), "");
}

TEST(Tokenizer, LoadsFromAGgufWithoutWeightsAndFollowsFlags) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  const OwnedTokenizer llama = OpenTokenizer(TestDataPath("tokenizers/ggml-vocab-llama-spm.gguf"));
  EXPECT_EQ(Encode(llama, "Hello"), (Tokens{15043}));
  EXPECT_EQ(Encode(llama, "Hello", WEFT_LLM_FLAG_ADD_BEGIN), (Tokens{1, 15043}));
  EXPECT_EQ(Encode(llama, "</s>", WEFT_LLM_FLAG_PARSE_CONTROL), (Tokens{2}));
  EXPECT_NE(Encode(llama, "</s>"), (Tokens{2}));
}

TEST(Tokenizer, IsPlainBytesOnlyForAModelOf256Tokens) {
  EXPECT_EQ(Encode(OpenTokenizer(RandomRwkv(RwkvVersion::k4, 256).WriteBin()), "a\xff"),
            (Tokens{97, 255}));
  for (const std::string& path : {RandomLlama().WriteGguf(), RandomLlama().WriteFolder()}) {
    EXPECT_TRUE(FailedWith(Guard([&] { OpenTokenizer(path); }), weft_status_file_invalid,
                           "holds no tokenizer"));
  }
}

TEST(Tokenizer, MustFitTheModel) {
  const OwnedTokenizer tokenizer = OpenTokenizer(WriteWorldBytes());
  const auto check = [&](size_t rows) {
    const TestModel model(RandomRwkv(RwkvVersion::k4, rows).WriteBin());
    return weft_llm_check_tokenizer(model.get(), tokenizer.get());
  };
  EXPECT_EQ(check(256), weft_status_success);
  EXPECT_EQ(check(288), weft_status_success);
  // In the proportions of the World and GPT-NeoX vocabularies.
  EXPECT_TRUE(FailedWith(check(335), weft_status_invalid_parameter,
                         "257 tokens cannot belong to a model with 335"));
  EXPECT_TRUE(FailedWith(check(197), weft_status_invalid_parameter, "cannot belong"));
}

OwnedSampler NewSampler(float temperature, uint64_t seed = 0) {
  return CreateOwned<OwnedSampler>(weft_llm_create_sampler, temperature, 0, 1.0F, seed);
}

TEST(Sampler, TakesTheBestTokenOrNamesABadSetting) {
  const std::array<float, 3> logits = {0, 2, 1};
  int32_t token = 0;
  ASSERT_EQ(weft_llm_sample(NewSampler(0).get(), 3, logits.data(), &token), weft_status_success);
  EXPECT_EQ(token, 1);
  EXPECT_TRUE(FailedWith(Guard([] { NewSampler(std::nanf("")); }), weft_status_invalid_parameter,
                         "temperature"));
}

TEST(Sampler, TakesTheModelsDefaultsAndPenalizesTheSequencesTokens) {
  const std::string folder = WriteChainModel({});
  WriteFile(folder + "/rwkv_vocab_v20230424.txt", ReadFile(WriteWorldBytes()));
  WriteFile(folder + "/generation_config.json",
            R"({"do_sample": true, "top_k": 1, "repetition_penalty": 3})");
  weft_llm_sampling sampling{};
  ASSERT_EQ(weft_llm_get_default_sampling(OpenTokenizer(folder).get(), &sampling),
            weft_status_success);
  const auto sampler = CreateOwned<OwnedSampler>(weft_llm_create_sampler_with, &sampling);
  const TestModel model(folder);
  const OwnedSequence sequence = model.NewSequence();
  model.Append(sequence, Tokens{1});
  const std::array<float, 3> logits = {0, 2, 1};
  int32_t token = 0;
  ASSERT_EQ(weft_llm_sample_next(sampler.get(), sequence.get(), 3, logits.data(), &token),
            weft_status_success);
  EXPECT_EQ(token, 2);
}

using OwnedStream = Owned<weft_llm_stream_t, weft_llm_delete_stream>;

// The text that these bytes' tokens give, with a bar where a stop string ends it.
std::string Read(const OwnedStream& stream, std::string_view bytes, bool are_last = false) {
  std::string text;
  for (const char& byte : bytes) {
    weft_llm_piece piece{};
    ThrowIfFailed(weft_llm_read_token(stream.get(), byte + 1,
                                      are_last && &byte == &bytes.back() ? 1 : 0, &piece));
    text += Concat(std::string_view(piece.text, piece.text_size),
                   piece.stop == weft_llm_stop_string ? "|" : "");
  }
  return text;
}

TEST(Stream, HoldsBackWhatMayBeginAStopString) {
  // The stream outlives its tokenizer's handle.
  const auto stream =
      CreateOwned<OwnedStream>(weft_llm_create_stream, OpenTokenizer(WriteWorldBytes()).get());
  const std::array strings = {"\nUser:", ""};
  ASSERT_EQ(weft_llm_set_stop_strings(stream.get(), 1, strings.data()), weft_status_success);
  EXPECT_TRUE(FailedWith(weft_llm_set_stop_strings(stream.get(), 2, strings.data()),
                         weft_status_invalid_parameter, "empty"));
  EXPECT_EQ(Read(stream, "a\nUs"), "a");
  EXPECT_EQ(Read(stream, "!\nUs", true), "\nUs!\nUs");
  EXPECT_EQ(Read(stream, "b\nUser:"), "b|");
  EXPECT_EQ(Read(stream, "c\n\xff"), "c\n");  // That byte stands for the end token.
}

std::string Spelled(const auto& encode) {
  size_t count = 0;
  const int32_t* tokens = nullptr;
  ThrowIfFailed(encode(&count, &tokens));
  std::string text;
  for (const int32_t token : std::span(tokens, count)) text += static_cast<char>(token - 1);
  return text;
}

TEST(Chat, EncodesOnlyTheNewTurnAndCountsItOnceItIsAnswered) {
  const OwnedTokenizer tokenizer = OpenTokenizer(WriteWorldBytes());
  const auto chat =
      CreateOwned<OwnedStream>(weft_llm_create_chat, tokenizer.get(), "rwkv-world", "S");
  const std::string begin = "\xff";  // Token 0.
  const auto turn = [&](const char* text) {
    return Spelled([&](auto... out) { return weft_llm_encode_turn(chat.get(), 1, text, out...); });
  };
  EXPECT_TRUE(FailedWith(Guard([&] { Read(chat, "a"); }), weft_status_invalid_state, "no turn"));
  turn("0");
  EXPECT_EQ(turn("1"), begin + "System: S\n\nUser: 1\n\nAssistant:");
  EXPECT_EQ(Read(chat, " ab\n\n"), "ab|");
  turn("0");
  EXPECT_EQ(turn("2"), "\nUser: 2\n\nAssistant:");
  EXPECT_EQ(Read(chat, " c\n"), "c");
  EXPECT_EQ(turn("3"), "\n\nUser: 3\n\nAssistant:");
  EXPECT_EQ(Read(chat, " d"), "d");

  const std::array<weft_llm_message, 3> messages = {{{weft_llm_role_user, 1, "a"},
                                                     {weft_llm_role_assistant, 1, "b"},
                                                     {weft_llm_role_user, 1, "c"}}};
  EXPECT_EQ(Spelled([&](auto... out) {
              return weft_llm_encode_conversation(chat.get(), 3, messages.data(), out...);
            }),
            begin + "User: a\n\nAssistant: b\n\nUser: c\n\nAssistant:");
}

struct Generated {
  Tokens tokens;
  std::vector<std::string> texts;
  size_t stop_after = 0;
  weft_llm_stop stop{};
  size_t sequence_length = 0;
};

Generated Continue(const TestModel& model, const OwnedSequence& sequence,
                   const std::string& tokenizer_path, const Tokens& prompt, size_t max_tokens,
                   const OwnedSampler& sampler = NewSampler(0), size_t stop_after = 0) {
  const OwnedTokenizer tokenizer = OpenTokenizer(tokenizer_path);
  Generated result = {.stop_after = stop_after};
  const auto callback = [](void* context, int32_t token, size_t size, const char* text) {
    Generated& generated = *static_cast<Generated*>(context);
    generated.tokens.push_back(token);
    generated.texts.emplace_back(text, size);
    return generated.tokens.size() == generated.stop_after ? 1 : 0;
  };
  const weft_llm_generation generation = {sequence.get(), tokenizer.get(), sampler.get(),
                                          prompt.size(),  prompt.data(),   max_tokens,
                                          callback,       &result};
  ThrowIfFailed(weft_llm_generate(model.get(), &generation, &result.stop));
  result.sequence_length = InfoOf(sequence).length;
  return result;
}

Generated Generate(const TestModel& model, const std::string& tokenizer_path, const Tokens& prompt,
                   size_t max_tokens, const OwnedSampler& sampler = NewSampler(0),
                   size_t stop_after = 0) {
  return Continue(model, model.NewSequence(), tokenizer_path, prompt, max_tokens, sampler,
                  stop_after);
}

TEST(Generate, GreedyFollowsTheLargestLogit) {
  const std::string path = RandomRwkv(RwkvVersion::k7, 256).WriteBin();
  const TestModel model(path);
  Tokens text = {1, 2, 3};
  const Generated generated = Generate(model, path, text, 12);
  EXPECT_EQ(generated.stop, weft_llm_stop_max_tokens);
  EXPECT_EQ(generated.sequence_length, 3 + 11);
  ASSERT_EQ(generated.tokens.size(), 12);
  for (const int32_t token : generated.tokens) {
    const std::vector<float> logits = model.Logits(text, weft_llm_output_last);
    EXPECT_EQ(token, std::max_element(logits.begin(), logits.end()) - logits.begin());
    text.push_back(token);
  }
}

TEST(Generate, DependsOnTheSeedAndStopsOnRequest) {
  const std::string path = RandomRwkv(RwkvVersion::k7, 256).WriteBin();
  const TestModel model(path);
  const auto sample = [&](uint64_t seed) {
    return Generate(model, path, {1}, 0, NewSampler(1, seed), 20);
  };
  EXPECT_EQ(sample(5).tokens.size(), 20);
  EXPECT_EQ(sample(5).stop, weft_llm_stop_callback);
  EXPECT_EQ(sample(5).tokens, sample(5).tokens);
  EXPECT_NE(sample(5).tokens, sample(6).tokens);
  EXPECT_TRUE(FailedWith(Guard([&] { Generate(model, path, {}, 1); }),
                         weft_status_invalid_parameter, "the prompt has no tokens"));
}

TEST(Generate, HoldsBackHalfACharacterAndStopsAtTheEndToken) {
  const TestModel model(WriteChainModel({'a' + 1, 0xC3 + 1, 0xA9 + 1, 'b' + 1, 0}));
  const Generated generated = Generate(model, WriteWorldBytes(), {'a' + 1}, 10);
  EXPECT_EQ(generated.texts, (std::vector<std::string>{"", "é", "b", ""}));
  EXPECT_EQ(generated.stop, weft_llm_stop_end_token);
}

TEST(Generate, CompletesACharacterInALaterCall) {
  const Tokens chain = {'a' + 1, 0xE2 + 1, 0x82 + 1, 0xAC + 1, 'b' + 1, 0};
  const TestModel model(WriteChainModel(chain));
  const OwnedSequence sequence = model.NewSequence();
  const auto next_text = [&](const Tokens& prompt) {
    return Continue(model, sequence, WriteWorldBytes(), prompt, 1).texts.at(0);
  };
  EXPECT_EQ(next_text({chain[0]}), "");
  EXPECT_EQ(next_text({chain[1]}), "");
  EXPECT_EQ(next_text({chain[2]}), "€");

  EXPECT_EQ(next_text({chain[0]}), "");
  EXPECT_EQ(next_text({chain[1], chain[3]}), "b");  // A longer prompt starts a new text.
}

TEST(Generate, StopsAtTheContextLimit) {
  const TestModel model(WriteChainModel({5, 5}));
  const Generated generated = Generate(model, WriteWorldBytes(), Tokens(397, 5), 0);
  EXPECT_EQ(generated.tokens, Tokens(4, 5));
  EXPECT_EQ(generated.stop, weft_llm_stop_context_limit);
}

}  // namespace
}  // namespace weft::test
