// Tokenizers, samplers and generation through weft_llm.h.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "test/files/paths.h"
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

// A World vocabulary: the end token, then each byte at its value plus one.
std::string WriteWorldBytes() {
  std::string lines;
  for (int byte = 0; byte < 256; ++byte) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    lines += Concat(byte + 1, " b'\\x", kDigits.substr(byte / 16, 1), kDigits.substr(byte % 16, 1),
                    "' 1\n");
  }
  return WriteTemporaryFile("world.txt", lines);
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

// A Llama whose layers add nothing, and in which each token of `chain` calls for the next.
std::string WriteChainModel(const Tokens& chain) {
  RandomLlama llama;
  for (auto& [name, tensor] : llama.weights.tensors) {
    if (name.find("_proj") != std::string::npos) std::ranges::fill(tensor.values, 0);
  }
  for (const size_t offset : {0, 1}) {
    const char* name = offset == 0 ? "model.embed_tokens.weight" : "lm_head.weight";
    llama.weights.Add(name, {257, kTransformerWidth}, 0, 0);
    for (size_t i = 0; i + 1 < chain.size(); ++i) {
      llama.weights.tensors[name].values[chain[i + offset] * kTransformerWidth + i] = 1;
    }
  }
  return llama.WriteFolder();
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
