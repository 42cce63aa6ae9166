// RWKV in each layout, against expected logits from elsewhere and against its f64 reference.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>

#include "src/models/evaluator.h"
#include "test/architectures/checks.h"
#include "test/files/paths.h"
#include "test/models/random_rwkv.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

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

testing::AssertionResult Gives(const std::string& path, const RandomRwkv& model) {
  const std::vector<int32_t> tokens = RandomTokens(23, model.vocabulary);
  return AllNear(TestModel(path).Logits(tokens), ReferenceRwkv(model, tokens).logits, kTolerance);
}

TEST(Rwkv, Version6MatchesFromGgufWithOrWithoutHalving) {
  const RandomRwkv random(RwkvVersion::k6);
  EXPECT_TRUE(Gives(random.WriteGguf(), random));
  EXPECT_TRUE(Gives(random.WriteGguf(/*halve_every=*/2), random));
}

// Undoes what rwkv.cpp's converter does, and takes the epsilon of the training code.
RandomWeights AsTrained(RandomRwkv& model) {
  model.head_epsilon = 64e-5;
  RandomWeights trained;
  for (const auto& [name, ready] : model.weights.tensors) {
    if (name.ends_with("x_rwkvag")) {
      for (size_t i = 0; i < 6; ++i) {
        const Row row = model.weights.RowOf(name, i);
        trained.tensors[name.substr(0, name.size() - 6) + "rwkvag"[i]] = {{1, 1, row.size()},
                                                                          {row.begin(), row.end()}};
      }
      continue;
    }
    RandomWeights::Tensor& tensor = trained.tensors[name] = ready;
    if (name.ends_with('1') || name.ends_with('2')) Transpose(tensor);
    for (float& value : tensor.values) {
      if (name.ends_with("time_decay") && model.version < RwkvVersion::k6) {
        value = std::log(model.version == RwkvVersion::k4 ? -value : -std::log(value));
      }
      if (name.ends_with("time_first") && model.version != RwkvVersion::k4) value = std::log(value);
    }
  }
  return trained;
}

std::string WritePth(const RandomWeights& weights) {
  return WriteTemporaryFile("rwkv.pth", PyTorchBytes(weights.Encode()));
}

using Words = std::map<std::string, std::string>;

// Replaces whole words between the dots of each name.
std::string WriteFolder(const std::string& settings, const RandomWeights& weights,
                        const Words& words, const std::string& prefix) {
  std::vector<TestTensor> tensors = weights.Encode();
  for (TestTensor& tensor : tensors) {
    std::string name = tensor.name == "head.weight" ? "" : prefix;
    std::istringstream parts(tensor.name);
    for (std::string word; std::getline(parts, word, '.');) {
      name += (words.contains(word) ? words.at(word) : word) + ".";
    }
    tensor.name = name.substr(0, name.size() - 1);
  }
  return WriteModelFolder(Concat("{", settings, R"("hidden_size": )", RandomRwkv::kWidth,
                                 R"(, "num_hidden_layers": )", RandomRwkv::kLayers, "}"),
                          tensors);
}

std::string WriteHuggingFace(const std::string& settings, const RandomWeights& trained) {
  const Words words = {{"emb", "embeddings"},
                       {"ln0", "pre_ln"},
                       {"att", "attention"},
                       {"ffn", "feed_forward"},
                       {"time_mix_k", "time_mix_key"},
                       {"time_mix_v", "time_mix_value"},
                       {"time_mix_r", "time_mix_receptance"},
                       {"time_mix_g", "time_mix_gate"}};
  return WriteFolder(settings, trained, words, "rwkv.");
}

// With the six shares in one tensor, as some of its checkpoints have them.
std::string WriteFla(const std::string& settings, RandomWeights weights) {
  Words words = {{"emb", "embeddings"}, {"blocks", "layers"}, {"ln_out", "norm"},
                 {"head", "lm_head"},   {"ln0", "pre_norm"},  {"ln1", "attn_norm"},
                 {"ln2", "ffn_norm"},   {"att", "attn"},      {"ln_x", "g_norm"},
                 {"x_rwkvag", "x_x"}};
  for (const std::string letter : {"w", "a", "v", "g"}) {
    words[letter + "0"] = letter + "_lora.lora.2.bias";
    words[letter + "1"] = letter + "_lora.lora.0.weight";
    words[letter + "2"] = letter + "_lora.lora.2.weight";
  }
  for (size_t layer = 0; layer < RandomRwkv::kLayers; ++layer) {
    const std::string att = Concat("blocks.", layer, ".att.");
    for (const std::string name : {"receptance", "key", "value", "output"}) {
      weights.Rename(Concat(att, name, ".weight"), att + name[0] + "_proj.weight");
    }
  }
  return WriteFolder(settings + R"("model_type": "rwkv7",)", weights, words, "model.");
}

TEST(Rwkv, EveryVersionMatchesFromItsPthAndThatFilesGgufForm) {
  for (const RwkvVersion version :
       {RwkvVersion::k4, RwkvVersion::k51, RwkvVersion::k52, RwkvVersion::k6, RwkvVersion::k7}) {
    SCOPED_TRACE(static_cast<int>(version));
    RandomRwkv random(version);
    const std::string path = WritePth(AsTrained(random));
    EXPECT_TRUE(Gives(path, random));
    EXPECT_TRUE(Gives(WriteGgufForm(path), random));
  }
}

TEST(Rwkv, MatchesFromHuggingFacesLayout) {
  for (const auto& [version, type] : {std::pair{RwkvVersion::k4, "rwkv"},
                                      {RwkvVersion::k52, "rwkv5"},
                                      {RwkvVersion::k6, "rwkv6"}}) {
    RandomRwkv random(version);
    const std::string settings = Concat(R"("rescale_every": 2, "model_type": ")", type, R"(",)");
    EXPECT_TRUE(Gives(WriteHuggingFace(settings, AsTrained(random)), random)) << type;
  }
}

TEST(Rwkv, MatchesFromFlasLayoutWhoseEpsilonGrowsWithTheHead) {
  RandomRwkv random(RwkvVersion::k7);
  const std::string folder = WriteFla(R"("value_dim": [96, 96, 96],)", random.weights);
  random.head_epsilon = RandomRwkv::kHeadSize * 1e-5;
  EXPECT_TRUE(Gives(folder, random));
  EXPECT_TRUE(Gives(WriteGgufForm(folder), random));
}

TEST(Rwkv, RefusesVariantsByName) {
  RandomRwkv random(RwkvVersion::k7);
  for (const std::string setting :
       {R"("attn": {"layers": [1]},)", R"("norm_first": false,)", R"("norm_bias": false,)",
        R"("hidden_act": "gelu",)", R"("value_dim": 192,)", R"("value_dim": [96, 192, 96],)"}) {
    ExpectRefusal(WriteFla(setting, random.weights), weft_status_unsupported_parameter,
                  setting.substr(1, setting.find(':') - 2) + " = ", "/config.json");
  }
  RandomWeights deep_embed = AsTrained(random);
  deep_embed.AddMatrix("blocks.1.ffn.s_emb.weight", {random.vocabulary, 8});
  ExpectRefusal(WritePth(deep_embed), weft_status_unsupported_parameter, "ffn.s_emb.weight");

  RandomRwkv older(RwkvVersion::k4);
  ExpectRefusal(
      WriteHuggingFace(R"("model_type": "rwkv", "attention_hidden_size": 64,)", AsTrained(older)),
      weft_status_unsupported_parameter, "attention_hidden_size = 64", "/config.json");
}

}  // namespace
}  // namespace weft::test
