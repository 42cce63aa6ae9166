#include "src/models/quantizer/quantizer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <limits>
#include <memory>
#include <random>
#include <stdexcept>

#include "src/files/model_file.h"
#include "src/quantization/format.h"
#include "test/files/failures.h"
#include "test/files/paths.h"
#include "test/files/writers.h"
#include "test/models/random_transformer.h"
#include "test/models/test_model.h"

namespace weft::models {
namespace {

using testing::ElementsAre;

TestTensor Noise(std::string name, std::vector<size_t> shape,
                 weft_datatype type = weft_datatype_fp32) {
  std::mt19937 random(name.size());
  std::vector<float> values(FileTensor{.shape = shape}.ElementCount());
  for (float& value : values) value = static_cast<float>(random()) * 0x1p-31F - 1;
  return MakeTensor(std::move(name), std::move(shape), values, type);
}

// The quantizer reads no dimensions, so a few rows will do.
std::vector<TestTensor> Transformer(size_t layers, size_t width, size_t heads_per_kv_head = 1) {
  std::vector<TestTensor> tensors = {Noise("token_embd.weight", {5, width}),
                                     Noise("output_norm.weight", {width})};
  for (size_t layer = 0; layer < layers; ++layer) {
    tensors.push_back(
        Noise(Concat("blk.", layer, ".attn_q.weight"), {2 * heads_per_kv_head, width}));
    for (const char* part : {"attn_v", "attn_output", "ffn_down"}) {
      tensors.push_back(Noise(Concat("blk.", layer, ".", part, ".weight"), {2, width}));
    }
  }
  return tensors;
}

std::vector<float> Values(const FileTensor& tensor) {
  const Format& format = GetFormat(tensor.datatype);
  const size_t width = tensor.RowLength();
  std::vector<float> values(tensor.ElementCount());
  for (size_t row = 0; row < tensor.RowCount(); ++row) {
    format.decode(&tensor.data[row * format.Bytes(width)], width, &values[row * width]);
  }
  return values;
}

class QuantizerTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(weft_initialize(nullptr), weft_status_success); }

  void WriteInput(const std::vector<TestTensor>& tensors, std::vector<GgufEntry> metadata = {}) {
    metadata.push_back({"general.architecture", "llama"});
    WriteFile(input, GgufBytes(metadata, tensors));
  }

  ModelFile Quantized(const std::string& type) {
    report = Quantize(input, output, {.type = type});
    return ModelFile::Open(output);
  }

  // The type of one part in each layer.
  static std::string Types(const ModelFile& file, const std::string& part) {
    std::string types;
    for (const FileTensor& tensor : file.tensors()) {
      if (!tensor.name.ends_with(part + ".weight")) continue;
      types += Concat(types.empty() ? "" : " ", tensor.type_name);
    }
    return types;
  }

  size_t CountFiles() const {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  std::string folder = MakeTemporaryFolder();
  std::string input = folder + "/in";
  std::string output = folder + "/out";
  QuantizeReport report{};
};

TEST_F(QuantizerTest, EveryTypeKeepsTheValuesWithinItsPrecisionAtAnyWidth) {
  for (const size_t width : {512, 576, 40}) {
    WriteInput(Transformer(2, width));
    const ModelFile source = ModelFile::Open(input);
    for (const Format& format : Formats()) {
      const ModelFile file = Quantized(format.name);
      ASSERT_EQ(file.tensors().size(), source.tensors().size());
      size_t bytes = 0;
      for (const FileTensor& tensor : file.tensors()) {
        const FileTensor& original = source.GetTensor(tensor.name);
        ASSERT_EQ(tensor.shape, original.shape);
        // Even steps over the range of 2 would err by at most 1 / 2^bits.
        const double bits = 8.0 * tensor.data.size() / tensor.ElementCount();
        const double limit =
            4 * std::exp2(-std::min(std::floor(bits), tensor.type_name == "nuq" ? 4.0 : 8.0));
        EXPECT_THAT(Values(tensor), testing::Pointwise(testing::FloatNear(limit), Values(original)))
            << format.name << " " << tensor.name;
        bytes += tensor.data.size();
      }
      EXPECT_EQ(report.output_bytes, bytes);
    }
  }
}

// The expected types are llama-quantize's.
TEST_F(QuantizerTest, MixturesGiveSomeMatricesMoreBits) {
  WriteInput(Transformer(8, 256, 4));
  const ModelFile q4 = Quantized("Q4_K_M");
  EXPECT_EQ(q4.metadata().Get<size_t>("general.file_type"), 15);
  EXPECT_EQ(Types(q4, "token_embd"), "q6_k");
  EXPECT_EQ(Types(q4, "attn_q"), "q4_k q4_k q4_k q4_k q4_k q4_k q4_k q4_k");
  EXPECT_EQ(Types(q4, "attn_v"), "q6_k q4_k q4_k q6_k q4_k q4_k q6_k q6_k");
  EXPECT_EQ(Types(q4, "ffn_down"), Types(q4, "attn_v"));
  EXPECT_EQ(report.fallbacks, "");
  EXPECT_EQ(Types(Quantized("q5_k_m"), "ffn_down"), "q6_k q5_k q5_k q6_k q5_k q5_k q6_k q6_k");
  EXPECT_THAT(Types(Quantized("iq4_xs"), "ffn_down"), testing::StartsWith("q5_k iq4_xs iq4_xs"));
  EXPECT_THAT(Types(Quantized("iq4_xs"), "attn_v"), testing::EndsWith("q5_k q5_k"));
  EXPECT_THAT(Types(Quantized("q3_k_m"), "attn_v"), testing::StartsWith("q5_k q5_k q4_k"));
  EXPECT_THAT(Types(Quantized("q2_k"), "attn_output"), testing::StartsWith("q3_k q3_k"));
  EXPECT_EQ(Types(Quantized("q8_0"), "token_embd"), "q8_0");

  std::vector<TestTensor> untied = Transformer(0, 256);
  untied.push_back(Noise("output.weight", {5, 256}));
  WriteInput(untied);
  EXPECT_EQ(Types(Quantized("q4_0"), "token_embd"), "q4_0");
  EXPECT_EQ(Types(Quantized("q4_0"), "output"), "q6_k");
}

TEST_F(QuantizerTest, ReportsWidthsThatAreNoWholeBlocks) {
  WriteInput(Transformer(2, 576));
  EXPECT_EQ(Types(Quantized("q4_k_m"), "attn_v"), "q5_0 q8_0");
  EXPECT_EQ(report.fallbacks,
            "matrices whose width is no whole number of blocks take q5_0 for q4_k (6), "
            "q8_0 for q6_k (3)");
  EXPECT_EQ(Types(Quantized("q5_k_m"), "attn_q"), "q5_1 q5_1");
  EXPECT_EQ(Types(Quantized("iq4_xs"), "attn_q"), "iq4_nl iq4_nl");
  EXPECT_EQ(Types(Quantized("nuq"), "attn_q"), "nuq nuq");
  WriteInput(Transformer(1, 40));
  EXPECT_EQ(Types(Quantized("q8_0"), "attn_q"), "f16");
}

TEST_F(QuantizerTest, SensitiveTensorsKeepTheirValues) {
  const std::vector<TestTensor> tensors = {
      Noise("token_embd.weight", {2, 256}, weft_datatype_q6_k),
      Noise("position_embd.weight", {2, 256}),
      Noise("blk.0.attn_norm.weight", {256}, weft_datatype_bf16),
      Noise("blk.0.ffn_gate_inp.weight", {2, 256}),
      Noise("blk.0.ffn_up_exps.bias", {2, 256}),
      Noise("blk.0.ffn_up_exps.weight", {2, 2, 256}, weft_datatype_mxfp4),
      Noise("blk.0.time_mix_first.weight", {2, 256}),
      Noise("blk.0.time_mix_decay.weight", {2, 256}),
      Noise("blk.0.time_mix_decay_w1.weight", {2, 256}, weft_datatype_fp16),
      Noise("blk.0.time_mix_lerp_fused.weight", {6, 1, 1, 256}),
      Noise("blk.0.time_mix_a2.weight", {2, 256})};
  WriteInput(tensors);
  const ModelFile source = ModelFile::Open(input);
  const ModelFile file = Quantized("q4_0");
  for (const FileTensor& tensor : source.tensors()) {
    EXPECT_TRUE(Values(file.GetTensor(tensor.name)) == Values(tensor)) << tensor.name;
  }
  EXPECT_EQ(Types(file, "attn_norm"), "f32");
}

TEST_F(QuantizerTest, AFileComputesWhatQuantizingWhileLoadingDoes) {
  using test::Family;
  const std::vector<int32_t> tokens = test::RandomTokens(9, test::kTransformerVocabulary);
  for (const std::string& source :
       {test::RandomGpt2().WriteFolder(), test::RandomLlama(/*tied=*/true).WriteFolder(),
        test::RandomDecoder(Family::kGemma3).WriteFolder(),
        test::RandomDecoder(Family::kGptOss).WriteFolder(), test::RandomLlama().WriteGguf()}) {
    for (const char* type : {"f32", "q4_k_m", "iq4_xs", "mxfp4", "nuq"}) {
      Quantize(source, output, {.type = type});
      const test::TestModel loaded(source, {.weight_type = GetFormat(type).datatype});
      EXPECT_TRUE(test::TestModel(output).Logits(tokens) == loaded.Logits(tokens))
          << source << " " << type;
    }
  }
}

TEST_F(QuantizerTest, AMixtureWithVisionTensorsLoadsAndKeepsThem) {
  const TestTensor vision = Noise("v.blk.0.attn_q.weight", {2, 256}, weft_datatype_fp16);
  input = test::RandomLlama().WriteGguf({}, {vision});
  EXPECT_EQ(Quantized("q4_k_m").GetTensor(vision.name).datatype, weft_datatype_fp16);
  EXPECT_GE(report.shares.size(), 5);
  EXPECT_EQ(test::TestModel(output).Info().layers, test::kTransformerLayers);
}

TEST_F(QuantizerTest, KeyValuesKeepTheirTypes) {
  const std::vector<GgufEntry> kept = {
      {"a", uint16_t{7}}, {"b", 0.1}, {"c", std::vector<std::string>{"x", "\xff"}}};
  std::vector<GgufEntry> all = kept;
  all.insert(all.end(), {{"general.alignment", 256U}, {"split.count", uint16_t{1}}});
  WriteInput(Transformer(1, 32), all);
  const ModelFile file = Quantized("q8_0");
  constexpr size_t kCountsEnd = 24;
  EXPECT_THAT(ReadFile(output), testing::HasSubstr(GgufBytes(kept, {}).substr(kCountsEnd)));
  EXPECT_THAT(file.metadata().Keys(),
              ElementsAre("a", "b", "c", "general.architecture", "general.file_type",
                          "general.quantization_version"));
}

TEST_F(QuantizerTest, ThreadsChangeNoByteAndProgressReachesTheTotal) {
  WriteInput({Noise("token_embd.weight", {4100, 288}), Noise("output.weight", {2, 288})});
  Quantized("iq4_nl");
  const std::string serial = ReadFile(output);
  const std::unique_ptr<pthreadpool, void (*)(pthreadpool_t)> pool(pthreadpool_create(3),
                                                                   pthreadpool_destroy);
  std::vector<size_t> steps;
  const auto progress = [&](size_t done, size_t total) {
    steps.push_back(done);
    EXPECT_EQ(total, 4102 * 288);
  };
  Quantize(input, output, {.type = "iq4_nl", .pool = pool.get(), .progress = progress});
  EXPECT_TRUE(ReadFile(output) == serial);
  EXPECT_THAT(steps, ElementsAre(testing::Lt(4100 * 288), 4100 * 288, 4102 * 288));
}

TEST_F(QuantizerTest, AFailureOrACancellationLeavesTheOldFile) {
  WriteFile(output, "old");
  std::vector<TestTensor> tensors = Transformer(1, 256);
  std::vector<float> values(512);
  values[300] = std::numeric_limits<float>::quiet_NaN();
  tensors.push_back(MakeTensor("blk.0.ffn_up.weight", {2, 256}, values));
  WriteInput(tensors);
  ExpectFailure([&] { Quantized("q4_k_m"); }, weft_status_file_invalid, input,
                "'blk.0.ffn_up.weight' has a value that is not finite");
  const auto cancel = [](size_t, size_t) { throw std::logic_error("cancelled"); };
  EXPECT_THROW(Quantize(input, output, {.type = "f16", .progress = cancel}), std::logic_error);
  EXPECT_THROW(Quantized("q4_k_xl"), Error);
  EXPECT_EQ(ReadFile(output), "old");
  EXPECT_EQ(CountFiles(), 2);
}

TEST_F(QuantizerTest, TheInputIsNeverReplaced) {
  WriteInput(Transformer(1, 32));
  const std::string before = ReadFile(input);
  std::filesystem::create_symlink(input, output);
  for (const std::string& path : {input, output}) {
    ExpectFailure([&] { Quantize(input, path, {.type = "q4_0"}); }, weft_status_invalid_parameter,
                  path, "the output is the input");
  }
  EXPECT_TRUE(ReadFile(input) == before);
}

TEST_F(QuantizerTest, NeverReplacesTheTokenizer) {
  WriteFile(input, GgufBytes({{"general.architecture", "llama"}}, Transformer(1, 32)));
  WriteFile(output, "{}");
  ExpectFailure([&] { Quantize(input, output, {.type = "q4_0", .tokenizer_path = output}); },
                weft_status_invalid_parameter, output, "the output is the input");
  EXPECT_EQ(ReadFile(output), "{}");
}

TEST_F(QuantizerTest, RefusesAnArchitectureWhoseSensitiveTensorsAreUnknown) {
  WriteFile(input, GgufBytes({{"general.architecture", "mamba"}}, Transformer(1, 32)));
  ExpectFailure([&] { Quantized("q4_0"); }, weft_status_unsupported_parameter, input, "mamba");
}

TEST_F(QuantizerTest, AnRwkvCppFileGivesTheOneThatRwkvCppWrites) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  input = TestDataPath("rwkv/tiny-rwkv-7v0-834K-FP32.bin");
  Quantized("q5_1");
  EXPECT_TRUE(ReadFile(output) == ReadFile(TestDataPath("rwkv/tiny-rwkv-7v0-834K-Q5_1.bin")));
  EXPECT_LT(report.output_bytes, report.input_bytes / 2);
  EXPECT_THROW(Quantized("nuq"), Error);
}

}  // namespace
}  // namespace weft::models
