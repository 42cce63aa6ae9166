// Each architecture against expected logits from elsewhere, and against its f64 reference.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>

#include "src/models/evaluator.h"
#include "test/files/paths.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

constexpr double kTolerance = 1e-4;
constexpr std::array<int32_t, 3> kTinyPrompt = {'"', 'i', 'n'};

std::vector<float> TinyLogits(const std::string& model, const std::string& type,
                              const weft_llm_model_options& options = {}) {
  return TestModel(TestDataPath(Concat("rwkv/tiny-rwkv-", model, "-", type, ".bin")), options)
      .Logits(kTinyPrompt, weft_llm_output_last);
}

Row ExpectedTinyLogits(const std::string& model) {
  return Widen(ReadFloats(TestDataPath(Concat("rwkv/expected-logits-", model, ".bin"))));
}

double DifferenceSum(const std::string& model, const std::vector<float>& logits) {
  const Row expected = ExpectedTinyLogits(model);
  return std::accumulate(logits.begin(), logits.end(), 0.0) -
         std::accumulate(expected.begin(), expected.end(), 0.0);
}

TEST(TinyRwkv, FloatFilesGiveTheExpectedLogits) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  for (const char* model : {"4v0-660K", "5v1-730K", "5v2-730K", "7v0-834K"}) {
    EXPECT_TRUE(AllNear(TinyLogits(model, "FP32"), ExpectedTinyLogits(model), 2e-5)) << model;
    EXPECT_TRUE(AllNear(TinyLogits(model, "FP16"), ExpectedTinyLogits(model), 5e-3)) << model;
  }
}

TEST(TinyRwkv, Version6GivesTheKnownDifferenceSums) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  EXPECT_NEAR(DifferenceSum("6v0-3m", TinyLogits("6v0-3m", "Q5_0", kPrecise)), -23.162, 0.01);
  EXPECT_NEAR(DifferenceSum("6v0-3m", TinyLogits("6v0-3m", "Q5_1", kPrecise)), -0.580, 0.01);
}

// Its feed-forward activations are near 1e-37, where an int8 scale has no reciprocal.
TEST(TinyRwkv, QuantizedVersion4StaysWithinItsPublishedBound) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  EXPECT_LE(std::abs(DifferenceSum("4v0-660K", TinyLogits("4v0-660K", "Q5_1"))), 1.05 * 0.278034);
}

TEST(BundledModel, GivesPyTorchsLogits) {
  std::vector<int32_t> tokens;
  for (const char byte : ReadFile("models/bundled_prompt.txt")) {
    tokens.push_back(static_cast<uint8_t>(byte));
  }
  EXPECT_TRUE(AllNear(TestModel("models/bundled.gguf", kPrecise).Logits(tokens),
                      Widen(ReadFloats("models/bundled_logits.npy")), kTolerance));
}

TEST(Rwkv, EveryVersionMatchesTheReferenceInLogitsAndState) {
  ASSERT_EQ(weft_initialize(nullptr), weft_status_success);
  const std::pair<RwkvVersion, std::string> versions[] = {{RwkvVersion::k4, "rwkv4"},
                                                          {RwkvVersion::k51, "rwkv5.1"},
                                                          {RwkvVersion::k52, "rwkv5.2"},
                                                          {RwkvVersion::k6, "rwkv6"},
                                                          {RwkvVersion::k7, "rwkv7"}};
  for (const auto& [version, name] : versions) {
    SCOPED_TRACE(name);
    const RandomRwkv random(version);
    const std::vector<int32_t> tokens = RandomTokens(23, random.vocabulary);
    const RwkvResult expected = ReferenceRwkv(random, tokens);

    const auto model = std::make_shared<models::Model>(ModelFile::Open(random.WriteBin()),
                                                       weft_datatype_invalid, false, nullptr);
    models::Sequence sequence(model);
    std::vector<float> logits(expected.logits.size());
    const models::Request request = {&sequence, tokens, weft_llm_output_all, logits.data()};
    models::Evaluator(model, nullptr, 10).Evaluate({&request, 1});

    EXPECT_EQ(model->architecture(), name);
    EXPECT_TRUE(AllNear(logits, expected.logits, kTolerance));
    const std::span state(reinterpret_cast<const float*>(sequence.state().data()),
                          sequence.state().size() / sizeof(float));
    EXPECT_TRUE(AllNear(state, expected.state, kTolerance));
  }
}

TEST(Rwkv, Version7IsTheSameFromGguf) {
  const RandomRwkv random(RwkvVersion::k7);
  const std::vector<int32_t> tokens = RandomTokens(9, random.vocabulary);
  EXPECT_TRUE(SameBits(TestModel(random.WriteGguf()).Logits(tokens),
                       TestModel(random.WriteBin()).Logits(tokens)));
}

// Past one page of the cache, and past the window and the original context below.
const std::vector<int32_t>& Prompt() {
  static const std::vector<int32_t> tokens = RandomTokens(80, kTransformerVocabulary);
  return tokens;
}

testing::AssertionResult Gives(const std::string& path, const Row& expected) {
  return AllNear(TestModel(path, kPrecise).Logits(Prompt()), expected, kTolerance);
}

// `slowed` gives the share of pair i's frequency that is divided by `factor`.
Row Frequencies(double base, double factor = 1,
                const std::function<double(size_t i, double frequency)>& slowed = nullptr) {
  Row frequencies(RandomLlama::kHeadSize / 2);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const double frequency = std::pow(base, -2.0 * i / RandomLlama::kHeadSize);
    const double share = slowed ? std::clamp(slowed(i, frequency), 0.0, 1.0) : 1;
    frequencies[i] = frequency * (1 - share + share / factor);
  }
  return frequencies;
}

TEST(Llama, MatchesTheReferenceFromBothContainers) {
  for (const bool variant : {false, true}) {
    const RandomLlama llama(/*tied=*/variant, /*biases=*/variant);
    const Row expected = ReferenceLlama(llama, Prompt(), {Frequencies(10000)});
    EXPECT_TRUE(Gives(llama.WriteFolder(), expected));
    EXPECT_TRUE(Gives(llama.WriteGguf(), expected));
  }
}

TEST(Llama, StaysCloseWithTheF16Cache) {
  const RandomLlama llama;
  EXPECT_TRUE(AllNear(TestModel(llama.WriteFolder()).Logits(Prompt()),
                      ReferenceLlama(llama, Prompt(), {Frequencies(10000)}), 1e-2));
}

TEST(Llama, ReadsTheRopeBaseWhereverItIs) {
  const RandomLlama llama;
  const Row expected = ReferenceLlama(llama, Prompt(), {Frequencies(500)});
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("rope_theta": 500, "rope_scaling": null,)"), expected));
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("rope_parameters": {"rope_theta": 500.0},)"), expected));
  EXPECT_TRUE(Gives(llama.WriteGguf({{"rope.freq_base", 500.0F}}), expected));
  EXPECT_FALSE(Gives(llama.WriteFolder(), expected));
}

TEST(Llama, HonoursLinearScaling) {
  const RandomLlama llama;
  const Row expected = ReferenceLlama(llama, Prompt(), {Frequencies(10000, 4)});
  EXPECT_TRUE(
      Gives(llama.WriteFolder(R"("rope_scaling": {"type": "linear", "factor": 4},)"), expected));
  EXPECT_TRUE(Gives(llama.WriteGguf({{"rope.scaling.factor", 4.0F}}), expected));
  EXPECT_FALSE(Gives(llama.WriteFolder(), expected));
}

TEST(Llama, HonoursLlama3Scaling) {
  const RandomLlama llama;
  const Row frequencies = Frequencies(10000, 8, [](size_t /*i*/, double frequency) {
    return 1 - (64 * frequency / (2 * std::numbers::pi) - 1) / (4 - 1);
  });
  const Row expected = ReferenceLlama(llama, Prompt(), {frequencies});
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("rope_scaling": {"rope_type": "llama3", "factor": 8,
      "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64},)"),
                    expected));
  std::vector<float> divisors;
  for (const double plain : Frequencies(10000)) {
    divisors.push_back(static_cast<float>(plain / frequencies[divisors.size()]));
  }
  EXPECT_TRUE(
      Gives(llama.WriteGguf({}, {MakeTensor("rope_freqs.weight", {divisors.size()}, divisors)}),
            expected));
  EXPECT_FALSE(Gives(llama.WriteFolder(), expected));
}

TEST(Llama, HonoursYarnScaling) {
  const RandomLlama llama;
  const auto yarn = [&](double low, double high, double magnitude) {
    const auto ramp = [&](size_t i, double /*frequency*/) { return (i - low) / (high - low); };
    return ReferenceLlama(llama, Prompt(), {Frequencies(10000, 4, ramp), magnitude});
  };
  const auto folder = [&](const char* settings) {
    return llama.WriteFolder(Concat(R"("rope_parameters": {"rope_type": "yarn", "factor": 4, )",
                                    settings, R"("original_max_position_embeddings": 64},)"));
  };
  // The pair that turns so many times in 64 positions.
  const auto bound = [](double turns) {
    return 12 * std::log(64 / (2 * std::numbers::pi * turns)) / std::log(10000);
  };
  const Row by_default = yarn(0, std::ceil(bound(1)), 1 + 0.1 * std::log(4));
  EXPECT_TRUE(Gives(folder(""), by_default));
  EXPECT_TRUE(Gives(llama.WriteGguf({{"rope.scaling.type", std::string("yarn")},
                                     {"rope.scaling.factor", 4.0F},
                                     {"rope.scaling.original_context_length", uint32_t{64}}}),
                    by_default));
  EXPECT_TRUE(Gives(
      folder(R"("truncate": false, "beta_fast": 4, "beta_slow": 0.5, "attention_factor": 0.9,)"),
      yarn(bound(4), bound(0.5), 0.9)));
}

TEST(Llama, HonoursMistralsWindow) {
  const RandomLlama llama;
  const Row expected = ReferenceLlama(llama, Prompt(), {Frequencies(10000), 1, 20});
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("sliding_window": 20,)", "mistral"), expected));
  EXPECT_TRUE(Gives(llama.WriteGguf({{"attention.sliding_window", uint32_t{20}}}), expected));
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("sliding_window": null,)", "mistral"),
                    ReferenceLlama(llama, Prompt(), {Frequencies(10000)})));
}

TEST(Gpt2, MatchesTheReferenceFromBothContainers) {
  const RandomGpt2 gpt2;
  const Row expected = ReferenceGpt2(gpt2, Prompt());
  EXPECT_TRUE(Gives(gpt2.WriteFolder(), expected));
  EXPECT_TRUE(Gives(gpt2.WriteFolder("", "transformer."), expected));
  EXPECT_TRUE(Gives(gpt2.WriteGguf(), expected));
}

TEST(Gpt2, HonoursScalingByDepth) {
  const RandomGpt2 gpt2;
  const Row expected = ReferenceGpt2(gpt2, Prompt(), /*scale_by_depth=*/true);
  EXPECT_TRUE(Gives(gpt2.WriteFolder(R"("scale_attn_by_inverse_layer_idx": true,)"), expected));
  EXPECT_FALSE(Gives(gpt2.WriteFolder(), expected));
}

}  // namespace
}  // namespace weft::test
