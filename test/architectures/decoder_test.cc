// The transformers against their f64 references.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <tuple>

#include "src/models/model.h"
#include "test/architectures/checks.h"
#include "test/models/random_transformer.h"
#include "test/models/sequences.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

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
    const Row expected = ReferenceDecoder(llama, Prompt(), {{Frequencies(10000)}});
    EXPECT_TRUE(Gives(llama.WriteFolder(), expected));
    EXPECT_TRUE(Gives(llama.WriteGguf(), expected));
  }
}

TEST(Llama, StaysCloseWithTheF16Cache) {
  const RandomLlama llama;
  EXPECT_TRUE(AllNear(TestModel(llama.WriteFolder()).Logits(Prompt()),
                      ReferenceDecoder(llama, Prompt(), {{Frequencies(10000)}}), 1e-2));
}

TEST(Llama, ReadsTheRopeBaseWhereverItIs) {
  const RandomLlama llama;
  const Row expected = ReferenceDecoder(llama, Prompt(), {{Frequencies(500)}});
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("rope_theta": 500, "rope_scaling": null,)"), expected));
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("rope_parameters": {"rope_theta": 500.0},)"), expected));
  EXPECT_TRUE(Gives(llama.WriteGguf({{"rope.freq_base", 500.0F}}), expected));
  EXPECT_FALSE(Gives(llama.WriteFolder(), expected));
}

TEST(Llama, HonoursLinearScaling) {
  const RandomLlama llama;
  const Row expected = ReferenceDecoder(llama, Prompt(), {{Frequencies(10000, 4)}});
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
  const Row expected = ReferenceDecoder(llama, Prompt(), {{frequencies}});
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
    return ReferenceDecoder(llama, Prompt(), {{Frequencies(10000, 4, ramp), magnitude}});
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
  const Row expected = ReferenceDecoder(llama, Prompt(), {{Frequencies(10000), 1, 20}});
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("sliding_window": 20,)", "mistral"), expected));
  EXPECT_TRUE(Gives(llama.WriteGguf({{"attention.sliding_window", uint32_t{20}}}), expected));
  EXPECT_TRUE(Gives(llama.WriteFolder(R"("sliding_window": null,)", "mistral"),
                    ReferenceDecoder(llama, Prompt(), {{Frequencies(10000)}})));
}

TEST(Llama, HonoursTheWindowsOfLayerTypes) {
  const RandomLlama llama;
  const Row expected =
      ReferenceDecoder(llama, Prompt(), {{Frequencies(10000)}, {Frequencies(10000), 1, 20}});
  const std::string folder = llama.WriteFolder(
      R"("sliding_window": 20, "layer_types": ["full_attention", "sliding_attention"],)",
      "mistral");
  EXPECT_TRUE(Gives(folder, expected));
  EXPECT_TRUE(Gives(WriteGgufForm(folder), expected));
}

TEST(Llama, IgnoresBiasesThatTheConfigurationTurnsOff) {
  RandomLlama llama(/*tied=*/false, /*biases=*/true);
  const std::string folder = llama.WriteFolder(R"("attention_bias": false, "mlp_bias": false,)");
  std::erase_if(llama.weights.tensors,
                [](const auto& item) { return item.first.ends_with("bias"); });
  EXPECT_TRUE(Gives(folder, ReferenceDecoder(llama, Prompt(), {{Frequencies(10000)}})));
}

TEST(Llama, TiesAStoredHeadOnlyIfItEqualsTheEmbedding) {
  RandomLlama llama;
  const std::string tie = R"("tie_word_embeddings": true,)";
  const auto bytes = [](const std::string& path) {
    return TestModel(path).Info().weight_shares[0].bytes;
  };
  EXPECT_TRUE(
      Gives(llama.WriteFolder(tie), ReferenceDecoder(llama, Prompt(), {{Frequencies(10000)}})));
  llama.weights.tensors["lm_head.weight"] = llama.weights.tensors["model.embed_tokens.weight"];
  EXPECT_EQ(bytes(llama.WriteFolder()) - bytes(llama.WriteFolder(tie)),
            kTransformerVocabulary * kTransformerWidth * sizeof(float));
}

// The folder, its GGUF form, and the GGUF file that llama.cpp's converter would write.
void ExpectAllGive(const RandomDecoder& model, const std::string& settings,
                   const std::vector<GgufEntry>& gguf_settings, const Row& expected) {
  const std::string folder = model.WriteFolder(settings);
  EXPECT_TRUE(Gives(folder, expected));
  EXPECT_TRUE(Gives(WriteGgufForm(folder), expected));
  EXPECT_TRUE(Gives(model.WriteGguf(gguf_settings), expected));
}

TEST(Qwen, MatchesTheReferenceAndHasAWindowOnlyIfAsked) {
  for (const Family family : {Family::kQwen2, Family::kQwen3}) {
    const RandomDecoder qwen(family, /*tied=*/family == Family::kQwen3);
    const LayerOptions full = {Frequencies(500)};
    const std::string settings =
        R"("rope_theta": 500, "sliding_window": 20, "max_window_layers": 1,)";
    ExpectAllGive(qwen, settings, {{"rope.freq_base", 500.0F}},
                  ReferenceDecoder(qwen, Prompt(), {full}));
    EXPECT_TRUE(Gives(qwen.WriteFolder(settings + R"("use_sliding_window": true,)"),
                      ReferenceDecoder(qwen, Prompt(), {full, {Frequencies(500), 1, 20}})));
  }
}

TEST(Gemma3, MatchesTheReferenceInEitherStyleOfConfiguration) {
  const RandomDecoder gemma(Family::kGemma3, /*tied=*/true);
  const Row expected =
      ReferenceDecoder(gemma, Prompt(), {{Frequencies(100), 1, 20}, {Frequencies(500, 4)}});
  const std::string both = R"("sliding_window": 20, "query_pre_attn_scalar": 24,)";
  ExpectAllGive(gemma, both + R"("sliding_window_pattern": 2, "rope_theta": 500,
      "rope_local_base_freq": 100, "rope_scaling": {"rope_type": "linear", "factor": 4},)",
                {{"attention.sliding_window", uint32_t{20}},
                 {"attention.sliding_window_pattern", uint32_t{2}},
                 {"rope.freq_base", 500.0F},
                 {"rope.freq_base_swa", 100.0F},
                 {"rope.scaling.factor", 4.0F}},
                expected);
  EXPECT_TRUE(Gives(gemma.WriteFolder(both + R"(
      "layer_types": ["sliding_attention", "full_attention"], "rope_parameters": {
      "sliding_attention": {"rope_theta": 100},
      "full_attention": {"rope_type": "linear", "factor": 4, "rope_theta": 500}},)"),
                    expected));
}

TEST(Gemma3, HasItsOwnDefaultsAlsoBesideVision) {
  const RandomDecoder gemma(Family::kGemma3, /*tied=*/true);
  const Row expected = ReferenceDecoder(
      gemma, Prompt(), {{Frequencies(10000), 1, 0, 1.0 / 16}, {Frequencies(1e6), 1, 0, 1.0 / 16}});
  const std::string config = Concat(R"({"model_type": "gemma3", "text_config": )",
                                    gemma.Config(R"("sliding_window_pattern": 2,)"), "}");
  for (const char* prefix : {"language_model.model", "model.language_model"}) {
    RandomWeights stored = gemma.StoredWeights();
    std::vector<TestTensor> tensors = stored.Encode();
    for (TestTensor& tensor : tensors) tensor.name.replace(0, tensor.name.find('.'), prefix);
    tensors.push_back(MakeTensor("vision_tower.norm.weight", {1}, std::array{1.0F}));
    EXPECT_TRUE(Gives(WriteModelFolder(config, tensors), expected)) << prefix;
  }
}

TEST(Gemma3, CapsItsLogitsIfAsked) {
  const RandomDecoder gemma(Family::kGemma3, /*tied=*/true);
  Row expected = ReferenceDecoder(gemma, Prompt(), {{Frequencies(10000)}});
  for (double& logit : expected) logit = 2 * std::tanh(logit / 2);
  ExpectAllGive(gemma, R"("query_pre_attn_scalar": 24, "final_logit_softcapping": 2,)",
                {{"final_logit_softcapping", 2.0F}}, expected);
}

// With the family's default YaRN: base 150000, factor 32 from 4096 positions, and no rounding.
Row ReferenceGptOss(const RandomDecoder& model) {
  const auto bound = [](double turns) {
    return 12 * std::log(4096 / (2 * std::numbers::pi * turns)) / std::log(150000);
  };
  const Row frequencies = Frequencies(150000, 32, [&](size_t i, double /*frequency*/) {
    return (i - bound(32)) / (bound(1) - bound(32));
  });
  const double magnitude = 1 + 0.1 * std::log(32);
  return ReferenceDecoder(model, Prompt(),
                          {{frequencies, magnitude, 20}, {frequencies, magnitude}});
}

TEST(GptOss, MatchesTheReference) {
  const RandomDecoder gpt_oss(Family::kGptOss);
  ExpectAllGive(gpt_oss, R"("sliding_window": 20,)",
                {{"attention.sliding_window", uint32_t{20}},
                 {"rope.freq_base", 150000.0F},
                 {"rope.scaling.type", std::string("yarn")},
                 {"rope.scaling.factor", 32.0F},
                 {"rope.scaling.original_context_length", uint32_t{4096}}},
                ReferenceGptOss(gpt_oss));
}

// Gives `parts` random values, and returns them with their rows alternating, as MXFP4.
std::vector<TestTensor> RandomMxfp4(const std::string& name, int largest_exponent,
                                    const std::vector<RandomWeights::Tensor*>& parts) {
  constexpr std::array kMagnitudes = {0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
  const std::vector<size_t>& shape = parts[0]->shape;
  const size_t rows = shape[1] * parts.size();
  TestTensor codes = {name + "_blocks", weft_datatype_uint8, {shape[0], rows, shape[2] / 32, 16}};
  TestTensor scales = {name + "_scales", weft_datatype_uint8, {shape[0], rows, shape[2] / 32}};
  Random random;
  for (size_t row = 0; row < shape[0] * rows; ++row) {
    float* values = &parts[row % parts.size()]->values[row / parts.size() * shape[2]];
    int exponent = 0;
    for (size_t i = 0; i < shape[2]; ++i) {
      if (i % 32 == 0) {
        exponent = largest_exponent - static_cast<int>(random.Integer(0, 2));
        scales.data += static_cast<char>(127 + exponent);
      }
      const size_t code = random.Integer(0, 15);
      values[i] = std::ldexp(kMagnitudes[code % 8], exponent) * (code < 8 ? 1.0F : -1.0F);
      if (i % 2 == 0) codes.data += '\0';
      codes.data.back() = static_cast<char>(codes.data.back() | code << (i % 2 * 4));
    }
  }
  return {codes, scales};
}

TEST(GptOss, ReadsMxfp4ExpertsOnSeveralThreads) {
  RandomDecoder gpt_oss(Family::kGptOss);
  std::vector<TestTensor> tensors = gpt_oss.StoredWeights().Encode();
  std::erase_if(tensors, [](const TestTensor& tensor) { return tensor.name.ends_with("_proj"); });
  for (size_t layer = 0; layer < kTransformerLayers; ++layer) {
    const std::string experts = Concat("model.layers.", layer, ".mlp.experts.");
    const auto part = [&](const char* name) {
      return &gpt_oss.weights.tensors.at(Concat(experts, name, "_proj.weight"));
    };
    for (const auto& pair : {RandomMxfp4(experts + "gate_up_proj", -2, {part("gate"), part("up")}),
                             RandomMxfp4(experts + "down_proj", -7, {part("down")})}) {
      tensors.insert(tensors.end(), pair.begin(), pair.end());
    }
  }
  const std::string config =
      gpt_oss.Config(R"("sliding_window": 20, "quantization_config": {"quant_method": "mxfp4"},)");
  const std::string folder = WriteModelFolder(config, tensors);
  const Row expected = ReferenceGptOss(gpt_oss);
  EXPECT_TRUE(AllNear(TestModel(folder, kPrecise, 3).Logits(Prompt()), expected, kTolerance));
  EXPECT_TRUE(Gives(WriteGgufForm(folder), expected));

  tensors.back().shape = {RandomDecoder::kExperts * kTransformerWidth};
  ExpectRefusal(WriteModelFolder(config, tensors), weft_status_file_invalid, "down_proj_scales");
}

TEST(Decoders, GiveTheSameBitsInChunksAndForTheLastTokenAlone) {
  for (const Family family : {Family::kQwen3, Family::kGemma3, Family::kGptOss}) {
    const std::string folder =
        RandomDecoder(family).WriteFolder(R"("sliding_window": 20, "sliding_window_pattern": 2,)");
    const std::vector<float> all = TestModel(folder).Logits(Prompt());
    const TestModel chunked(folder, {.chunk_tokens = 7}, 2);
    EXPECT_TRUE(SameBits(chunked.Logits(Prompt()), all));
    EXPECT_TRUE(SameBits(chunked.Logits(Prompt(), weft_llm_output_last),
                         std::vector(all.end() - kTransformerVocabulary, all.end())));
  }
}

TEST(Decoders, RefuseWhatTheyLackByName) {
  const std::tuple<Family, const char*, const char*> cases[] = {
      {Family::kQwen2, R"("use_sliding_window": true, "layer_types": ["full_attention"],)",
       "layer_types = "},
      {Family::kQwen3, R"("partial_rotary_factor": 0.5,)", "partial_rotary_factor = 0.5"},
      {Family::kGemma3, R"("use_bidirectional_attention": true,)", "use_bidirectional_attention"},
      {Family::kGemma3, R"("attn_logit_softcapping": 50,)", "attn_logit_softcapping = 50"},
      {Family::kGemma3, R"("sliding_window_pattern": 0,)", "sliding_window_pattern = 0"},
      {Family::kGptOss, R"("layer_types": ["full_attention", "chunked_attention"],)", "chunked"},
      {Family::kGptOss, R"("quantization_config": {"quant_method": "awq"},)", "'awq'"}};
  for (const auto& [family, settings, cause] : cases) {
    ExpectRefusal(RandomDecoder(family).WriteFolder(settings), weft_status_unsupported_parameter,
                  cause, "/config.json");
  }
}

TEST(Decoders, NameAMisshapenTensorBeforeRearrangingIt) {
  const std::tuple<Family, std::string, std::vector<size_t>> cases[] = {
      {Family::kLlama, "self_attn.q_proj.weight", {95, 64}},
      {Family::kLlama, "self_attn.k_proj.bias", {13}},
      {Family::kGemma3, "self_attn.q_norm.weight", {96}},
      {Family::kGptOss, "mlp.experts.gate_up_proj", {5, 64, 63}},
      {Family::kGptOss, "mlp.experts.gate_up_proj_bias", {5, 63}},
      {Family::kGptOss, "mlp.experts.down_proj", {64}},
      {Family::kGptOss, "mlp.experts.down_proj", {4, 32, 64}}};
  for (const auto& [family, name, shape] : cases) {
    const RandomDecoder model(family);
    RandomWeights stored = model.StoredWeights();
    stored.Add("model.layers.1." + name, shape, -1, 1);
    ExpectRefusal(WriteModelFolder(model.Config(), stored.Encode()), weft_status_file_invalid,
                  name + "' has the shape");
  }
}

TEST(Identity, FollowsWeightsSettingsAndTypesButNotThePath) {
  ASSERT_EQ(weft_initialize(nullptr), weft_status_success);
  const auto identity = [](const std::string& path, weft_datatype type = weft_datatype_invalid,
                           bool precise = false) {
    return models::Model(ModelFile::Open(path), type, precise, nullptr).identity();
  };
  const RandomLlama llama;
  const std::string folder = llama.WriteFolder();
  EXPECT_EQ(identity(folder), identity(llama.WriteFolder(R"("transformers_version": "5",)")));
  EXPECT_EQ(identity(folder), identity(WriteGgufForm(folder)));
  EXPECT_NE(identity(folder), identity(llama.WriteFolder(R"("rope_theta": 500,)")));
  EXPECT_NE(identity(folder), identity(folder, weft_datatype_q8_0));
  EXPECT_NE(identity(folder), identity(folder, weft_datatype_invalid, true));
  RandomLlama tuned = llama;
  tuned.weights.AddLinear("model.layers.0.mlp.up_proj", 256, kTransformerWidth);
  EXPECT_NE(identity(folder), identity(tuned.WriteFolder()));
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

// A cancelled model evaluates nothing, so it can go back that far only through the checkpoint.
TEST(Window, SavingAfterARewindKeepsTheCheckpoints) {
  const TestModel model(WriteLongLlama(/*window=*/16));
  const OwnedSequence sequence = model.NewSequence();
  model.Append(sequence, Prompt());
  ThrowIfFailed(weft_llm_checkpoint_sequence(sequence.get()));
  model.Append(sequence, RandomTokens(5, kTransformerVocabulary));
  Rewind(model, sequence, Prompt().size());
  Save(model, sequence);
  model.Append(sequence, RandomTokens(300, kTransformerVocabulary));
  ThrowIfFailed(weft_llm_cancel(model.get()));
  EXPECT_EQ(weft_llm_rewind_sequence(model.get(), sequence.get(), Prompt().size()),
            weft_status_success);
}

}  // namespace
}  // namespace weft::test
