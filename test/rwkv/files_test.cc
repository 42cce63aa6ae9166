#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <thread>

#include "src/base/float16.h"
#include "src/files/model_file.h"
#include "test/models/random_rwkv.h"
#include "test/models/test_model.h"
#include "test/rwkv/support.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::internal::CaptureStderr;
using testing::internal::GetCapturedStderr;

// Offsets in a file, the last being that of the first tensor's type.
constexpr size_t kVersionAt = 4;
constexpr size_t kVocabularyAt = 8;
constexpr size_t kWidthAt = 12;
constexpr size_t kLayersAt = 16;
constexpr size_t kTypeAt = 20;
constexpr size_t kTensorTypeAt = 32;

template <class... Fields>
std::string Bytes(Fields... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof(fields)) + ...);
}

std::string Patched(std::string contents, size_t offset, uint32_t field) {
  return contents.replace(offset, sizeof(field), Bytes(field));
}

std::vector<float> ValuesOf(const FileTensor& tensor) {
  std::vector<std::byte> storage;
  std::vector<float> values(tensor.ElementCount());
  ThrowIfFailed(weft_convert_values(tensor.datatype, weft_datatype_fp32, values.size(),
                                    tensor.Read(storage).data(), values.data(), nullptr));
  return values;
}

std::string WriteOneMatrix(size_t columns, std::span<const float> values) {
  const TestTensor matrix = MakeTensor("m", {values.size() / columns, columns}, values);
  return WriteTemporaryFile("matrix.bin", RwkvBinBytes({1, 1, 1}, {matrix}));
}

class FilesTest : public testing::Test {
 protected:
  FilesTest() { ThrowIfFailed(weft_initialize(nullptr)); }
  ~FilesTest() override { rwkv_set_print_errors(nullptr, true); }

  // Returns the path of the output.
  static std::string Quantize(const std::string& input, const char* format) {
    std::string output = MakeTemporaryFolder() + "/quantized.bin";
    rwkv_set_print_errors(nullptr, false);
    EXPECT_TRUE(rwkv_quantize_model_file(input.c_str(), output.c_str(), format));
    return output;
  }

  static void ExpectFailure(const auto& call, int flags, const std::string& cause) {
    rwkv_set_print_errors(nullptr, true);
    CaptureStderr();
    EXPECT_FALSE(call());
    EXPECT_THAT(GetCapturedStderr(), HasSubstr(cause));
    EXPECT_EQ(rwkv_get_last_error(nullptr), flags) << cause;
    EXPECT_EQ(rwkv_get_last_error(nullptr), RWKV_ERROR_NONE);
  }

  static void ExpectLoadFailure(const std::string& contents, int flags, const std::string& cause) {
    const std::string path = WriteTemporaryFile("model.bin", contents);
    ExpectFailure([&] { return rwkv_init_from_file(path.c_str(), 1, 0); }, flags, cause);
  }

  // The old output must survive, alone in its folder.
  static void ExpectQuantizeFailure(const std::string& input, const char* format, int flags,
                                    const std::string& cause) {
    const std::filesystem::path output = WriteTemporaryFile("output.bin", "old");
    ExpectFailure([&] { return rwkv_quantize_model_file(input.c_str(), output.c_str(), format); },
                  flags, cause);
    EXPECT_EQ(ReadFile(output), "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(output.parent_path()), {}), 1);
  }

  RandomRwkv model{RwkvVersion::k7};
  const std::string path = model.WriteBin();
};

TEST_F(FilesTest, EachBadFileHasItsFlags) {
  constexpr int kFile = RWKV_ERROR_FILE;
  constexpr int kParams = RWKV_ERROR_MODEL_PARAMS;
  const std::string good = ReadFile(path);
  ExpectFailure([&] { return rwkv_init_from_file((path + "x").c_str(), 1, 0); },
                kFile | RWKV_ERROR_FILE_OPEN, path + "x: cannot open");
  ExpectFailure([] { return rwkv_init_from_file(nullptr, 1, 0); }, RWKV_ERROR_ARGS, "null");
  ExpectLoadFailure(good.substr(0, 23), kFile | RWKV_ERROR_FILE_READ, "model.bin: the file is cut");
  ExpectLoadFailure("GGUF" + good.substr(4), kFile | RWKV_ERROR_FILE_MAGIC, "starts with 'GGUF'");
  ExpectLoadFailure("<html>" + good, kFile | RWKV_ERROR_FILE_MAGIC, "an HTML page");
  ExpectLoadFailure(Patched(good, kVersionAt, 102), kFile | RWKV_ERROR_FILE_VERSION, "version 102");
  ExpectLoadFailure(Patched(good, kTypeAt, 5), kFile | RWKV_ERROR_DATA_TYPE, "q4_2");
  ExpectLoadFailure(Patched(good, kTensorTypeAt, 6), kParams | RWKV_ERROR_DATA_TYPE, "q4_3");
  ExpectLoadFailure(good.substr(0, good.size() - 1), kParams | RWKV_ERROR_FILE_READ, "cut short");
  ExpectLoadFailure(good.substr(0, 24), kParams | RWKV_ERROR_PARAM_MISSING, "no weights");
  ExpectLoadFailure(Patched(good, kLayersAt, 4), kParams | RWKV_ERROR_PARAM_MISSING, "blocks.3.");
  ExpectLoadFailure(Patched(good, kWidthAt, 64), kParams | RWKV_ERROR_DIMENSION, "emb.weight");
  ExpectLoadFailure(Patched(good, kVocabularyAt, 71), kParams | RWKV_ERROR_DIMENSION, "n_vocab");
}

TEST_F(FilesTest, EachThreadHasItsOwnFlagsAndPrintSetting) {
  rwkv_set_print_errors(nullptr, false);
  CaptureStderr();
  EXPECT_EQ(rwkv_init_from_file("", 1, 0), nullptr);
  EXPECT_EQ(GetCapturedStderr(), "");
  std::thread([] {
    EXPECT_TRUE(rwkv_get_print_errors(nullptr));
    EXPECT_EQ(rwkv_get_last_error(nullptr), RWKV_ERROR_NONE);
  }).join();
  Load(path);
  EXPECT_EQ(rwkv_get_last_error(nullptr), RWKV_ERROR_NONE);
}

TEST_F(FilesTest, QuantizingTheTinyModelsGivesTheShippedWeights) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  for (const char* name : {"4v0-660K", "5v1-730K", "5v2-730K", "7v0-834K"}) {
    for (const char* format : {"Q5_0", "Q5_1"}) {
      EXPECT_TRUE(ReadFile(Quantize(TinyModelPath(name, "FP32"), format)) ==
                  ReadFile(TinyModelPath(name, format)))
          << name << " " << format;
    }
  }
}

TEST_F(FilesTest, EachFormatHasItsIdAndSparesTheSensitiveTensors) {
  const std::vector<int32_t> tokens = RandomTokens(5, model.vocabulary);
  struct Case {
    const char* format;
    uint32_t version;
    uint32_t id;
  };
  for (const Case& test : {Case{"Q4_0", 101, 2},
                           {"Q4_1", 101, 3},
                           {"Q4_1_O", 100, 4},
                           {"Q5_0", 101, 7},
                           {"Q5_1", 101, 8},
                           {"q8_0", 101, 9}}) {
    const std::string output = Quantize(path, test.format);
    EXPECT_EQ(ReadFile(output).substr(0, 24), "fmgg" + Bytes(test.version, 70, 96, 3, test.id));
    const ModelFile file = ModelFile::Open(output);
    EXPECT_EQ(file.tensors().size(), model.weights.tensors.size());
    for (const FileTensor& tensor : file.tensors()) {
      const bool quantized = tensor.name.starts_with("blocks") && tensor.shape.size() == 2 &&
                             tensor.name.ends_with(".weight");
      EXPECT_STRCASEEQ(std::string(tensor.type_name).c_str(), quantized ? test.format : "f32");
    }
    EXPECT_TRUE(SameBits(Evaluate(Load(output), tokens).logits,
                         TestModel(output).Logits(tokens, weft_llm_output_last)));
  }
}

TEST_F(FilesTest, TheOutputMayBeTheInput) {
  const std::string expected = ReadFile(Quantize(path, "Q4_0"));
  ASSERT_TRUE(rwkv_quantize_model_file(path.c_str(), path.c_str(), "Q4_0"));
  EXPECT_TRUE(ReadFile(path) == expected);
}

TEST_F(FilesTest, RowsThatAreNoWholeBlocksKeepTheirTypeAndAreListed) {
  const std::string input = WriteOneMatrix(48, std::vector<float>(96, 1));
  CaptureStderr();
  EXPECT_TRUE(rwkv_quantize_model_file(input.c_str(), input.c_str(), "Q4_0"));
  EXPECT_EQ(GetCapturedStderr(), "m: f32 -> f32, 384 bytes\n");
}

TEST_F(FilesTest, ALargeMatrixIsQuantizedInLittleMemory) {
  WEFT_SKIP_WITHOUT_PEAK_MEMORY();
  // Whole numbers up to 127 are exact in Q8_0, and the period divides no slice.
  std::vector<float> values(size_t{4097} * 4000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i % 32 == 0 ? 127 : i % 113;
  const std::string input = WriteOneMatrix(4000, values);
  std::string output;
  EXPECT_LT(PeakGrowthBytes([&] { output = Quantize(input, "Q8_0"); }), 16 << 20);
  EXPECT_TRUE(ValuesOf(ModelFile::Open(output).GetTensor("m")) == values);
}

TEST_F(FilesTest, AFailureToQuantizeLeavesTheOldFile) {
  for (const char* format : {"FP16", "Q4_2", "Q4_K", "Q4_1_", ""}) {
    ExpectQuantizeFailure(path, format, RWKV_ERROR_ARGS | RWKV_ERROR_DATA_TYPE,
                          Concat("'", format, "'; the formats are Q4_0, Q4_1, Q5_0"));
  }
  ExpectQuantizeFailure(path, nullptr, RWKV_ERROR_ARGS, "null");
  ExpectQuantizeFailure(path + "x", "Q4_0", RWKV_ERROR_FILE | RWKV_ERROR_FILE_OPEN, "cannot open");
  ExpectQuantizeFailure(Quantize(path, "Q4_1_O"), "Q4_0", RWKV_ERROR_FILE, "is already q4_1_o");
  for (const float value : {NAN, INFINITY, 1e9F}) {
    model.weights.tensors.at("blocks.2.ffn.key.weight").values[77] = value;
    for (const char* format : {"Q4_0", "Q4_1_O"}) {
      ExpectQuantizeFailure(model.WriteBin(), format, RWKV_ERROR_MODEL_PARAMS | RWKV_ERROR_DATA,
                            "'blocks.2.ffn.key.weight' has a value that is not finite");
    }
  }
  ExpectFailure(
      [&] { return rwkv_quantize_model_file(path.c_str(), (path + "x/y").c_str(), "Q4_0"); },
      RWKV_ERROR_FILE | RWKV_ERROR_FILE_OPEN, "cannot create");
}

TEST_F(FilesTest, AFullDiskLeavesTheOldFile) {
  const rlim_t size = std::filesystem::file_size(Quantize(path, "Q4_0"));
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &original), 0);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const rlim_t room : {size / 2, size - 1}) {
    const rlimit limit = {room, original.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    ExpectQuantizeFailure(path, "Q4_0", RWKV_ERROR_FILE | RWKV_ERROR_FILE_WRITE, "cannot write");
  }
  setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);
}

// A block of April 2023 with this type id. `values` become what the block stands for.
std::string EncodeOldBlock(uint32_t id, std::span<float> values) {
  const auto peak = std::ranges::max_element(values, {}, [](float x) { return std::abs(x); });
  const float outlier = *peak;
  std::vector<float> others(values.begin(), values.end());
  if (id == 4) others.erase(others.begin() + (peak - values.begin()));
  const float min = id == 2 ? 0 : std::ranges::min(others);
  const float step = id == 2 ? std::abs(outlier) / 7 : (std::ranges::max(others) - min) / 15;
  if (id == 4) *peak = min;
  const auto half = [](float x) { return ToFloat(ToFloat16(x)); };

  std::string nibbles(16, 0);
  for (size_t i = 0; i < values.size(); ++i) {
    const float code = step == 0 ? 0 : std::round((values[i] - min) * (1 / step));
    nibbles[i / 2] |= (static_cast<int>(code) + (id == 2 ? 8 : 0)) << i % 2 * 4;
    values[i] = half(step) * code + half(min);
    if (id == 4) values[i] = half(values[i]);
  }
  if (id != 4) return (id == 2 ? Bytes(step) : Bytes(step, min)) + nibbles;
  *peak = half(outlier);
  const auto index = static_cast<uint16_t>(peak - values.begin());
  return Bytes(ToFloat16(step), ToFloat16(min), index, ToFloat16(outlier)) + nibbles;
}

// A file of version 100. The matrices of `model` become what the file stands for.
std::string OldFile(uint32_t id, RandomRwkv& model) {
  std::string file = "fmgg" + Bytes(100, 70, 96, 3, id);
  for (auto& [name, tensor] : model.weights.tensors) {
    TestTensor stored = MakeTensor(name, tensor.shape, tensor.values);
    const bool quantized = tensor.shape.size() == 2 && name.starts_with("blocks");
    if (quantized) stored.data.clear();
    for (size_t i = 0; quantized && i < tensor.values.size(); i += 32) {
      stored.data += EncodeOldBlock(id, std::span(tensor.values).subspan(i, 32));
    }
    file += Patched(RwkvBinBytes({}, {stored}), kTensorTypeAt, quantized ? id : 0).substr(24);
  }
  return file;
}

TEST_F(FilesTest, TheBlocksOf2023LoadWithTheirValues) {
  const std::vector<int32_t> tokens = RandomTokens(5, model.vocabulary);
  for (const uint32_t id : {2, 3, 4}) {
    RandomRwkv old(RwkvVersion::k4);
    const std::string old_path = WriteTemporaryFile("old.bin", OldFile(id, old));
    const ModelFile file = ModelFile::Open(old_path);
    for (const auto& [name, tensor] : old.weights.tensors) {
      EXPECT_TRUE(ValuesOf(file.GetTensor(name)) == tensor.values) << id << " " << name;
    }
    EXPECT_TRUE(AllNear(TestModel(old_path, kPrecise).Logits(tokens),
                        ReferenceRwkv(old, tokens).logits, 1e-4));
    EXPECT_TRUE(SameBits(Evaluate(Load(old_path), tokens).logits,
                         TestModel(old_path).Logits(tokens, weft_llm_output_last)));
  }
}

TEST_F(FilesTest, Q41OIsWrittenAsIn2023) {
  RandomRwkv old(RwkvVersion::k4);
  std::vector<float>& values = old.weights.tensors.at("blocks.0.att.key.weight").values;
  for (size_t i = 0; i < 32; ++i) {
    values[i] = i + 1;
    values[32 + i] = 0;
    values[64 + i] = i % 2 == 0 ? -3 : 3;
  }
  const std::string written = ReadFile(Quantize(old.WriteBin(), "Q4_1_O"));
  EXPECT_TRUE(written == OldFile(4, old));
  EXPECT_NE(written.find(Bytes(ToFloat16(2), ToFloat16(1), uint16_t{31}, ToFloat16(32))),
            std::string::npos);
}

TEST_F(FilesTest, AnOutlierIndexPastTheBlockNamesNoValue) {
  for (const uint16_t index : {32, 0xffff}) {
    const std::string block =
        Bytes(ToFloat16(0), ToFloat16(1), index, ToFloat16(9)) + std::string(16, 0);
    const std::string file = "fmgg" + Bytes(100, 1, 1, 1, 4) + Bytes(1, 1, 4, 32) + "m" + block;
    EXPECT_EQ(ValuesOf(ModelFile::Open(WriteTemporaryFile("old.bin", file)).GetTensor("m")),
              std::vector<float>(32, 1));
  }
}

TEST(SystemInfoTest, HasTheKeysOfRwkvCpp) {
  EXPECT_THAT(
      rwkv_get_system_info_string(),
      testing::MatchesRegex("AVX=[01] AVX2=[01] AVX512=[01] FMA=[01] .* VSX=0 WEFT_ISA=.+"));
}

}  // namespace
}  // namespace weft::test
