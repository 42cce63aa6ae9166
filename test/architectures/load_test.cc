// Loading: what is refused, and what is converted.

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "test/architectures/checks.h"
#include "test/files/paths.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

TEST(Load, NamesWhatIsWrongWithAFile) {
  ExpectRefusal(MakeTemporaryFolder() + "/absent.gguf", weft_status_file_unreadable,
                "No such file");
  ExpectRefusal(WriteTemporaryFile("page.gguf", "<!DOCTYPE html><html></html>"),
                weft_status_file_invalid, "HTML");
  for (const std::string& path :
       {RandomRwkv(RwkvVersion::k7).WriteBin(), RandomGpt2().WriteGguf()}) {
    std::string bytes = ReadFile(path);
    bytes.pop_back();
    ExpectRefusal(WriteTemporaryFile("cut", bytes), weft_status_file_invalid, "tensor '");
  }
  const std::string vocabulary = GgufBytes({{"general.architecture", std::string("llama")}}, {});
  ExpectRefusal(WriteTemporaryFile("vocabulary.gguf", vocabulary), weft_status_file_invalid,
                "holds no weights");
}

TEST(Load, NamesAnUnknownArchitecture) {
  const std::vector<float> values = {1};
  const std::string gguf =
      GgufBytes({{"general.architecture", std::string("mamba")}}, {MakeTensor("a", {1}, values)});
  ExpectRefusal(WriteTemporaryFile("mamba.gguf", gguf), weft_status_unsupported_parameter,
                "'mamba'");
  ExpectRefusal(RandomLlama().WriteFolder("", "bert"), weft_status_unsupported_parameter, "'bert'",
                "/config.json");
}

TEST(Load, NamesAnUnknownTypeOnlyIfItsTensorIsNeeded) {
  const std::vector<float> values(256, 1);
  // In a tensor's record, the rank and one extent lie between the name and the type.
  const auto as_iq2_xxs = [&](const std::string& name) {
    std::string bytes = ReadFile(RandomLlama().WriteGguf({}, {MakeTensor(name, {256}, values)}));
    bytes[bytes.find(name) + name.size() + 12] = 16;
    return WriteTemporaryFile("iq2_xxs.gguf", bytes);
  };
  ExpectRefusal(as_iq2_xxs("rope_freqs.weight"), weft_status_unsupported_parameter, "iq2_xxs");
  EXPECT_NO_THROW(TestModel{as_iq2_xxs("v.patch_embd.weight")});
}

TEST(Load, NamesAMissingOrMisshapenTensor) {
  RandomRwkv rwkv(RwkvVersion::k7);
  rwkv.weights.AddLinear("blocks.2.att.key", 96, 32);
  ExpectRefusal(rwkv.WriteGguf(), weft_status_file_invalid,
                "'blk.2.time_mix_key.weight' has the shape [96, 32], but the model needs [96, 96]");
  rwkv.weights.Add("blocks.1.att.k_a", {95}, 0, 1);
  ExpectRefusal(rwkv.WriteBin(), weft_status_file_invalid,
                "'blocks.1.att.k_a' has the shape [95], but the model needs 96 values");
  rwkv.weights.Add("blocks.0.att.r_k", {5, 19}, 0, 1);
  ExpectRefusal(rwkv.WriteBin(), weft_status_file_invalid, "no whole number of heads");
  rwkv.weights.tensors.erase("blocks.0.ln2.bias");
  ExpectRefusal(rwkv.WriteBin(), weft_status_file_invalid, "blocks.0.ln2.bias");
}

TEST(Load, RefusesSettingsThatItWouldOtherwiseIgnore) {
  const RandomLlama llama;
  const std::pair<const char*, const char*> config_cases[] = {
      {R"("rope_scaling": {"rope_type": "dynamic", "factor": 2},)", "rope_type = 'dynamic'"},
      {R"("rope_scaling": {"type": "longrope"},)", "type = 'longrope'"},
      {R"("rope_parameters": {"full_attention": {"rope_theta": 5}},)", "full_attention"},
      {R"("rope_parameters": {"partial_rotary_factor": 0.5},)", "partial_rotary_factor = 0.5"},
      {R"("rope_theta": -1,)", "rope_theta = -1"},
      {R"("hidden_act": "mish",)", "hidden_act = 'mish'"},
      {R"("quantization_config": {"quant_method": "gptq"},)", "quantization_config"},
  };
  for (const auto& [settings, cause] : config_cases) {
    ExpectRefusal(llama.WriteFolder(settings), weft_status_unsupported_parameter, cause,
                  "/config.json");
  }
  for (const GgufEntry& entry : {GgufEntry{"expert_count", uint32_t{8}},
                                 {"rope.dimension_count", uint32_t{12}},
                                 {"rope.scaling.type", std::string("longrope")},
                                 {"attention.causal", false}}) {
    ExpectRefusal(llama.WriteGguf({entry}), weft_status_unsupported_parameter,
                  "llama." + entry.key);
  }
}

TEST(Load, RejectsBadArguments) {
  const std::string path = RandomLlama().WriteGguf();
  const auto load = [&](const weft_llm_model_options& options) {
    return Guard([&] { TestModel(path, options); });
  };
  EXPECT_TRUE(FailedWith(load({.flags = 0x8000}), weft_status_invalid_parameter, "unknown flags"));
  EXPECT_NE(load({.weight_type = weft_datatype_int32}), weft_status_success);
  weft_llm_model_t model = nullptr;
  EXPECT_TRUE(FailedWith(weft_llm_load_model(nullptr, nullptr, nullptr, &model),
                         weft_status_invalid_parameter, "path is null"));
  ASSERT_EQ(weft_llm_load_model(path.c_str(), nullptr, nullptr, &model), weft_status_success);
  EXPECT_EQ(weft_llm_delete_model(model), weft_status_success);
}

using Parameters = std::map<weft_datatype, size_t>;

Parameters ParametersOf(const TestModel& model) {
  const weft_llm_model_info info = model.Info();
  Parameters parameters;
  for (const weft_llm_weight_share& share : std::span(info.weight_shares, info.num_weight_shares)) {
    parameters[share.datatype] = share.parameters;
  }
  return parameters;
}

TEST(Info, DescribesAModel) {
  const TestModel model(RandomLlama().WriteGguf());
  const weft_llm_model_info info = model.Info();
  EXPECT_STREQ(info.architecture, "llama");
  EXPECT_EQ(info.vocabulary_size, 70);
  EXPECT_EQ(info.width, 64);
  EXPECT_EQ(info.layers, 2);
  EXPECT_EQ(info.context_limit, 400);
  EXPECT_EQ(info.state_bytes, 0);
  EXPECT_GE(info.page_bytes, 2 * 2 * 48 * 64 * sizeof(uint16_t));
  EXPECT_STREQ(info.fallbacks, "");
  EXPECT_EQ(TestModel(RandomRwkv(RwkvVersion::k7).WriteBin()).Info().state_bytes,
            3 * (2 + 32) * 96 * sizeof(float));
}

TEST(Quantize, FallsBackOnNarrowMatricesAndPacksATiedEmbeddingOnce) {
  const TestModel model(RandomLlama(/*tied=*/true).WriteFolder(),
                        {.weight_type = weft_datatype_q4_k});
  // The mixture gives more bits to the embedding and to the last layer's value and down matrices.
  EXPECT_EQ(ParametersOf(model),
            (Parameters{{weft_datatype_fp32, 5 * 64},
                        {weft_datatype_q4_k, 64 * 256},
                        {weft_datatype_q6_k, 64 * 256},
                        {weft_datatype_q5_0, 2 * 64 * (96 * 3 + 256 * 2) - 48 * 64},
                        {weft_datatype_q8_0, (70 + 48) * 64}}));
  EXPECT_STREQ(model.Info().fallbacks,
               "matrices whose width is no whole number of blocks take q5_0 for q4_k (11), "
               "q8_0 for q6_k (2)");
}

TEST(Quantize, NuqFitsEveryWidth) {
  const TestModel model(RandomLlama(/*tied=*/true).WriteFolder(),
                        {.weight_type = weft_datatype_nuq});
  EXPECT_EQ(ParametersOf(model), (Parameters{{weft_datatype_fp32, 5 * 64},
                                             {weft_datatype_nuq, 2 * 64 * (96 * 3 + 256 * 3)},
                                             {weft_datatype_q8_0, 70 * 64}}));
  // Each layer has 704 rows of 64 values, 64 of 96 and 64 of 256.
  EXPECT_EQ(model.Info().weight_shares[2].bytes, 2 * (704 * 50 + 64 * 66 + 64 * 146));
  EXPECT_STREQ(model.Info().fallbacks,
               "matrices whose width is no whole number of blocks take q8_0 for q6_k (1)");
}

TEST(Quantize, LeavesLowRankMatricesAlone) {
  const RandomRwkv rwkv(RwkvVersion::k7);
  Parameters expected;
  for (const auto& [name, tensor] : rwkv.weights.tensors) {
    const bool converted = name.ends_with(".weight") && tensor.shape.size() == 2;
    expected[converted ? weft_datatype_fp16 : weft_datatype_fp32] += tensor.values.size();
  }
  EXPECT_EQ(ParametersOf(TestModel(rwkv.WriteBin(), {.weight_type = weft_datatype_fp16})),
            expected);
}

TEST(Quantize, KeepsTheLogitsClose) {
  const RandomGpt2 gpt2;
  const std::vector<int32_t> tokens = RandomTokens(20, kTransformerVocabulary);
  const TestModel model(gpt2.WriteFolder(), {.weight_type = weft_datatype_q8_0});
  EXPECT_TRUE(AllNear(model.Logits(tokens), ReferenceGpt2(gpt2, tokens), 0.1));
}

TEST(Quantize, NamesATensorThatIsNotFinite) {
  RandomLlama llama;
  llama.weights.tensors["model.layers.1.mlp.up_proj.weight"].values[7] = std::nanf("");
  ExpectRefusal(llama.WriteFolder(), weft_status_file_invalid, "model.layers.1.mlp.up_proj.weight",
                "", {.weight_type = weft_datatype_q8_0});
}

}  // namespace
}  // namespace weft::test
