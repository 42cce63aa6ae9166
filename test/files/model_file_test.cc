#include "src/files/model_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <random>

#include "src/files/file_limits.h"
#include "test/files/failures.h"
#include "test/files/paths.h"
#include "test/files/writers.h"

namespace weft {
namespace {

using testing::ElementsAre;

constexpr weft_status kInvalid = weft_status_file_invalid;
constexpr weft_status kUnreadable = weft_status_file_unreadable;
constexpr weft_status kUnsupported = weft_status_unsupported_parameter;
constexpr RwkvBinHeader kRwkvHeader = {.n_vocab = 3, .n_embed = 32, .n_layer = 1};

TestTensor Counting(std::string name, std::vector<size_t> shape,
                    weft_datatype datatype = weft_datatype_fp32) {
  size_t count = 1;
  for (const size_t extent : shape) count *= extent;
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>(i + name.size());
  return MakeTensor(std::move(name), std::move(shape), values, datatype);
}

std::vector<TestTensor> FloatTensors() {
  return {Counting("odd", {3}, weft_datatype_fp16), Counting("matrix", {3, 32})};
}

std::vector<std::string> OneFilePerContainer() {
  return {
      GgufBytes({{"name", "tiny"}, {"words", std::vector<std::string>{"a", "bc"}}}, FloatTensors()),
      SafetensorsBytes(FloatTensors()), RwkvBinBytes(kRwkvHeader, FloatTensors())};
}

// The name hints at no container, and has a space and a non-ASCII letter.
std::string WriteModel(std::string_view contents) {
  const std::string folder = MakeTemporaryFolder();
  WriteFile(folder + "/config.json", "{}");
  WriteFile(folder + "/my modèle", contents);
  return folder + "/my modèle";
}

void ExpectRefused(const std::string& contents, weft_status status, const std::string& cause) {
  const std::string path = WriteModel(contents);
  ExpectFailure([&] { ModelFile::Open(path); }, status, path, cause);
}

void ExpectTensors(const ModelFile& file, const std::vector<TestTensor>& expected) {
  ASSERT_EQ(file.tensors().size(), expected.size());
  for (const TestTensor& tensor : expected) {
    const FileTensor& found = file.GetTensor(tensor.name);
    EXPECT_EQ(found.datatype, tensor.datatype);
    EXPECT_EQ(found.shape, tensor.shape);
    found.DropPages();
    EXPECT_EQ(std::string(reinterpret_cast<const char*>(found.data.data()), found.data.size()),
              tensor.data);
  }
}

template <class Number>
std::string Patched(std::string contents, size_t offset, Number number) {
  std::memcpy(&contents.at(offset), &number, sizeof(number));
  return contents;
}

TEST(ModelFileTest, ContentsDecideTheContainer) {
  std::vector<Container> containers;
  for (const std::string& contents : OneFilePerContainer()) {
    const ModelFile file = ModelFile::Open(WriteModel(contents));
    containers.push_back(file.container());
    ExpectTensors(file, FloatTensors());
    EXPECT_FALSE(file.HasTensor("other"));
    ExpectFailure([&] { file.GetTensor("other"); }, kInvalid, file.path(), "'other' is missing");
    EXPECT_TRUE(file.FindCompanion("config.json"));
    EXPECT_FALSE(file.FindCompanion("tokenizer.json"));
  }
  EXPECT_THAT(containers,
              ElementsAre(Container::kGguf, Container::kHuggingFace, Container::kRwkvBin));
}

TEST(ModelFileTest, OneByteShortNamesTheTensorAndBothSizes) {
  for (const std::string& contents : OneFilePerContainer()) {
    ExpectRefused(contents.substr(0, contents.size() - 1), kInvalid,
                  "tensor 'matrix': the file is cut short: the data needs 384 bytes, but only 383");
  }
}

TEST(ModelFileTest, EveryCutIsNoticed) {
  const std::string path = WriteModel("");
  for (const std::string& contents : OneFilePerContainer()) {
    WriteFile(path, contents);
    for (size_t size = contents.size(); size-- > 0;) {
      std::filesystem::resize_file(path, size);
      ExpectFailure([&] { ModelFile::Open(path).GetTensor("matrix"); }, kInvalid, path, "");
    }
  }
}

TEST(ModelFileTest, DamagedHeadersFailCleanlyOrStayWithinTheFile) {
  std::mt19937 random(1);
  for (const std::string& contents : OneFilePerContainer()) {
    for (int trial = 0; trial < 300; ++trial) {
      const size_t offset = random() % (contents.size() - FloatTensors().back().data.size());
      const std::string path = WriteModel(Patched<uint8_t>(contents, offset, random()));
      try {
        const ModelFile file = ModelFile::Open(path);
        for (const FileTensor& tensor : file.tensors()) {
          EXPECT_LE(tensor.data.data() - tensor.file->bytes().data() + tensor.data.size(),
                    contents.size());
        }
      } catch (const Error& error) {
        ExpectFailure([] { throw; }, error.status() == kUnsupported ? kUnsupported : kInvalid, path,
                      "");
      }
    }
  }
}

TEST(ModelFileTest, SaysWhatAForeignFileIs) {
  ExpectRefused("", kInvalid, "empty");
  ExpectRefused("\n<!DOCTYPE html><title>Sign in</title>", kInvalid, "HTML page");
  ExpectRefused("version https://git-lfs.github.com/spec/v1\noid sha256:", kInvalid, "Git LFS");
  ExpectRefused("\x80\x02\x8a\x0al\xfc", kUnsupported, "PyTorch before 1.6");
  ExpectRefused(ZipBytes({{"model.gguf", "GGUF"}}), kInvalid, "a zip archive, but not PyTorch's");
  ExpectRefused("tjgg\x03", kUnsupported, "older than GGUF");
  ExpectRefused(R"({"model_type": "gpt2"})", kInvalid, "name its folder");
  ExpectRefused("\x1b[2Jhello", kInvalid, R"(starts with '\x1b[2Jhello')");
}

TEST(ModelFileTest, SaysWhyAPathCannotBeRead) {
  const std::string path = MakeTemporaryFolder() + "/model";
  ExpectFailure([&] { ModelFile::Open(path); }, kUnreadable, path, "No such file");
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  ExpectFailure([&] { ModelFile::Open(path); }, kUnreadable, path, "a pipe");
}

TEST(ModelFileTest, RefusesTwoTensorsOfOneName) {
  const std::vector<TestTensor> twins = {Counting("a\n", {1}), Counting("a\n", {2})};
  ExpectRefused(GgufBytes({}, twins), kInvalid, R"('a\x0a' appears twice)");
  ExpectRefused(RwkvBinBytes(kRwkvHeader, twins), kInvalid, "appears twice");
  ExpectRefused(SafetensorsBytes({Counting("a", {1}), Counting("a", {2})}), kInvalid,
                "appears twice");
}

TEST(ModelFileTest, RefusesTooManyTensorsAndLongNamesAndHighRanks) {
  const std::vector<std::pair<std::vector<TestTensor>, std::string>> cases = {
      {{Counting(std::string(kMaxNameBytes + 1, 'a'), {1})}, "the length of a name is 513"},
      {{Counting("a", std::vector<size_t>(kMaxTensorRank + 1, 1))}, "the rank is 9"}};
  for (const auto& [tensors, cause] : cases) {
    for (const std::string& contents :
         {GgufBytes({}, tensors), SafetensorsBytes(tensors), RwkvBinBytes(kRwkvHeader, tensors),
          PyTorchBytes(tensors)}) {
      ExpectRefused(contents, kInvalid, cause);
    }
  }
  std::vector<TestTensor> many;
  while (many.size() <= kMaxTensors) many.push_back(Counting(Concat(many.size()), {1}));
  ExpectRefused(GgufBytes({}, many), kInvalid, "the tensor count is 32769");
  ExpectRefused(RwkvBinBytes(kRwkvHeader, many), kInvalid, "the tensor count is 32769");
  ExpectRefused(SafetensorsBytes(many), kInvalid, "the tensor count is 32769");
}

TEST(ModelFileTest, TypeThatWeftLacksFailsOnlyWhenUsed) {
  const std::vector<TestTensor> tensors = {{"ids", weft_datatype_int32, {2}, "12345678"},
                                           Counting("weights", {2})};
  for (const std::string& contents : {GgufBytes({}, tensors), SafetensorsBytes(tensors)}) {
    const ModelFile file = ModelFile::Open(WriteModel(contents));
    EXPECT_EQ(file.GetTensor("weights").ElementCount(), 2);
    ExpectFailure([&] { file.GetTensor("ids"); }, kUnsupported, file.path(), "has the type i32");
  }
}

// The page map has a word per page, whose top bit says that the page is resident.
bool IsResident(const std::byte* address) {
  uint64_t entry = 0;
  const int page_map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  const uintptr_t page = reinterpret_cast<uintptr_t>(address) / sysconf(_SC_PAGESIZE);
  const ssize_t size =
      pread(page_map, &entry, sizeof(entry), static_cast<off_t>(page * sizeof(entry)));
  close(page_map);
  return size > 0 && entry >> 63 != 0;
}

TEST(ModelFileTest, DroppedPagesLeaveMemoryAndComeBack) {
  const TestTensor tensor = {"big", weft_datatype_fp16, {100'000}, std::string(200'000, 'x')};
  const FileTensor found = ModelFile::Open(WriteModel(GgufBytes({}, {tensor}))).GetTensor("big");
  const std::byte* middle = &found.data[100'000];
  EXPECT_EQ(*middle, std::byte{'x'});
  if (!IsResident(middle)) GTEST_SKIP() << "this system has no page map";
  found.DropPages();
  EXPECT_FALSE(IsResident(middle));
  EXPECT_EQ(*middle, std::byte{'x'});
}

TEST(GgufTest, ReadsEveryValueType) {
  const std::string contents = GgufBytes({{"u8", uint8_t{200}},
                                          {"i8", int8_t{-2}},
                                          {"u16", uint16_t{60000}},
                                          {"i16", int16_t{-3}},
                                          {"u32", uint32_t{4'000'000'000}},
                                          {"i32", -4},
                                          {"u64", uint64_t{1} << 62},
                                          {"i64", int64_t{-5}},
                                          {"f32", 0.25F},
                                          {"f64", 0.1},
                                          {"bool", true},
                                          {"strings", std::vector<std::string>{"", "\xff"}},
                                          {"ints", std::vector<int32_t>{-1, 1}},
                                          {"floats", std::vector<float>{0.5F}}},
                                         {});
  const ModelFile file = ModelFile::Open(WriteModel(contents));
  const Metadata& metadata = file.metadata();
  std::vector<int64_t> integers;
  for (const char* key : {"u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"}) {
    integers.push_back(metadata.Get<int64_t>(key));
  }
  EXPECT_THAT(integers, ElementsAre(200, -2, 60000, -3, 4'000'000'000, -4, int64_t{1} << 62, -5));
  EXPECT_EQ(metadata.Get<float>("f32"), 0.25F);
  EXPECT_EQ(metadata.Get<double>("f64"), 0.1);
  EXPECT_TRUE(metadata.Get<bool>("bool"));
  EXPECT_THAT(metadata.Get<std::vector<std::string_view>>("strings"), ElementsAre("", "\xff"));
  EXPECT_THAT(metadata.Get<std::vector<int64_t>>("ints"), ElementsAre(-1, 1));
  EXPECT_THAT(metadata.Get<std::vector<float>>("floats"), ElementsAre(0.5F));
}

TEST(GgufTest, ReadsMixedTypesAtAnyAlignmentInBothVersions) {
  std::vector<TestTensor> tensors;
  for (const weft_datatype datatype :
       {weft_datatype_bf16, weft_datatype_q4_0, weft_datatype_q4_1, weft_datatype_q5_0,
        weft_datatype_q5_1, weft_datatype_q8_0, weft_datatype_q2_k, weft_datatype_q3_k,
        weft_datatype_q4_k, weft_datatype_q5_k, weft_datatype_q6_k, weft_datatype_iq4_nl,
        weft_datatype_iq4_xs, weft_datatype_mxfp4, weft_datatype_nuq}) {
    tensors.push_back(Counting(weft_get_datatype_name(datatype), {2, 1, 256}, datatype));
  }
  for (const uint32_t alignment : {1, 8, 24, 4096}) {
    const std::string contents = GgufBytes({{"general.alignment", alignment}}, tensors);
    ExpectTensors(ModelFile::Open(WriteModel(contents)), tensors);
    ExpectTensors(ModelFile::Open(WriteModel(Patched<uint32_t>(contents, 4, 2))), tensors);
  }
}

TEST(GgufTest, ReadsAVocabularyFromLlamaCpp) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  const ModelFile file = ModelFile::Open(TestDataPath("tokenizers/ggml-vocab-gpt-2.gguf"));
  const auto tokens = file.metadata().Get<std::vector<std::string_view>>("tokenizer.ggml.tokens");
  ASSERT_EQ(tokens.size(), 50257);
  EXPECT_EQ(tokens.back(), "<|endoftext|>");
  ExpectFailure([&] { file.GetTensor("token_embd.weight"); }, kInvalid, file.path(), "no weights");
}

TEST(GgufTest, RefusesBadHeadersAndKeyValues) {
  // The key's length is at 24, the value's type at 33, the items' type at 37 and their count at 41.
  const std::string file = GgufBytes({{"k", std::vector<std::string>{"a"}}}, {});
  ExpectRefused(Patched<uint32_t>(file, 4, 1), kUnsupported, "GGUF version 1");
  ExpectRefused(Patched<uint32_t>(file, 4, 3 << 24), kUnsupported, "big-endian");
  ExpectRefused(Patched<int64_t>(file, 8, -1), kInvalid, "the tensor count is 1844");
  ExpectRefused(Patched<int64_t>(file, 16, -1), kInvalid, "the key count");
  ExpectRefused(Patched<int64_t>(file, 24, -1), kInvalid, "the length of a name");
  ExpectRefused(Patched<uint32_t>(file, 33, 13), kInvalid, "key 'k': the value type 13");
  ExpectRefused(Patched<uint8_t>(GgufBytes({{"k", true}}, {}), 37, 2), kInvalid, "a boolean is 2");
  ExpectRefused(Patched<int64_t>(file, 41, -1), kInvalid, "above the limit");
  ExpectRefused(Patched<int64_t>(file, 49, -1), kInvalid, "above the limit");
  ExpectRefused(GgufBytes({{"k", 1}, {"k", 2}}, {}), kInvalid, "'k' appears twice");
  ExpectRefused(GgufBytes({{"general.alignment", 0U}}, {}), kInvalid, "power of two");
  ExpectRefused(GgufBytes({{"general.alignment", 12U}}, {}), kInvalid, "neither a multiple of 8");
  ExpectRefused(GgufBytes({{"split.count", uint16_t{3}}}, {}), kInvalid, "one of 3 parts");
}

TEST(GgufTest, ArraysNestUpToALimit) {
  const auto nested = [](size_t depth) {
    // The item's type and the length start at 37.
    std::string file = GgufBytes({{"k", std::vector<int32_t>{7}}, {"next", 5}}, {});
    const std::string one_array = Patched<uint32_t>(file.substr(37, 12), 0, 9);
    while (--depth > 0) file.insert(37, one_array);
    return file;
  };
  const Metadata metadata = ModelFile::Open(WriteModel(nested(3))).metadata();
  EXPECT_EQ(metadata.Describe("k"), "[[[7]]]");
  EXPECT_EQ(metadata.Get<int64_t>("next"), 5);
  ExpectRefused(nested(65), kInvalid, "the nesting depth of arrays is 65, above the limit of 64");
}

TEST(GgufTest, RefusesHeadersThatNeedMuchMemory) {
  const std::string file = GgufBytes({{"k", std::vector<int32_t>{}}}, {});
  ExpectRefused(Patched<uint64_t>(file, 41, kMaxGgufArrayLength + 1), kInvalid, "the length is");
  // Items of a byte each take many times that in memory.
  const std::string bytes =
      Patched<uint64_t>(Patched<uint32_t>(file, 37, 0), 41, 1 << 20) + std::string(1 << 20, '\0');
  const std::string second = Patched<uint64_t>(file, 41, kMaxGgufArrayLength).substr(24);
  ExpectRefused(Patched<uint64_t>(bytes, 16, 2) + second, kInvalid, "memory that the header needs");
  const std::vector<std::string> words = {std::string(kMaxStringBytes + 1, 'a')};
  ExpectRefused(GgufBytes({{"k", words}}, {}), kInvalid, "a string's size is 1048577");
}

TEST(GgufTest, ReadsAllPartsFromAnyOfThemAndNamesTheOneAtFault) {
  const std::string folder = MakeTemporaryFolder();
  const auto path = [&](int number) { return Concat(folder, "/m-0000", number, "-of-00003.gguf"); };
  const auto part = [](uint16_t index, const std::vector<TestTensor>& tensors) {
    return GgufBytes(
        {{"split.no", index}, {"split.count", uint16_t{3}}, {"split.tensors.count", 2}}, tensors);
  };
  const auto open = [&] { ModelFile::Open(path(1)); };
  WriteFile(path(1), part(0, {}));
  WriteFile(path(2), part(1, {FloatTensors()[0]}));
  ExpectFailure(open, kUnreadable, path(3), "No such file");
  WriteFile(path(3), "<html>");
  ExpectFailure(open, kInvalid, path(3), "HTML page");
  WriteFile(path(3), part(1, {FloatTensors()[1]}));
  ExpectFailure(open, kInvalid, path(3), "not part 3 of 3");
  WriteFile(path(3), part(2, {}));
  ExpectFailure(open, kInvalid, path(1), "has 2 tensors, but its parts hold 1");
  WriteFile(path(3), part(2, {FloatTensors()[1]}));
  for (const int number : {1, 2, 3}) {
    const ModelFile file = ModelFile::Open(path(number));
    ExpectTensors(file, FloatTensors());
    EXPECT_EQ(file.metadata().Get<size_t>("split.no"), 0);
  }
}

TEST(GgufTest, EachRowOfNuqMayEndInAShortBlock) {
  const TestTensor tensor = {"a", weft_datatype_nuq, {3, 300}, std::string(3 * (146 + 50), 'x')};
  ExpectTensors(ModelFile::Open(WriteModel(GgufBytes({}, {tensor}))), {tensor});
}

TEST(GgufTest, RefusesBadTensors) {
  // The first tensor's rank is at 33, its extents at 37 and 45, its type at 53 and its offset
  // at 57.
  const std::string file = GgufBytes({}, {Counting("a", {2, 8}), Counting("b", {16})});
  ExpectRefused(Patched<uint32_t>(file, 33, 9), kInvalid, "tensor 'a': the rank is 9");
  ExpectRefused(Patched(file, 37, uint64_t{1} << 63), kInvalid, "the shape is too large");
  ExpectRefused(Patched<uint32_t>(file, 53, 2), kInvalid, "rows of 8 values are not whole q4_0");
  ExpectRefused(Patched<uint32_t>(file, 53, 4), kUnsupported, "'q4_2' is retired");
  ExpectRefused(Patched<uint32_t>(file, 53, 1000), kUnsupported, "the type id 1000");
  ExpectRefused(Patched<int64_t>(file, 57, 4), kInvalid, "not a multiple of the alignment");
  ExpectRefused(Patched<int64_t>(file, 57, -32), kInvalid, "the offset is");
  ExpectRefused(Patched<int64_t>(file, 57, 32), kInvalid, "'a' and 'b' overlap");
}

TEST(RwkvBinTest, ReadsAModelFromRwkvCpp) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  const ModelFile file = ModelFile::Open(TestDataPath("rwkv/tiny-rwkv-6v0-3m-Q5_1.bin"));
  EXPECT_EQ(file.metadata().Get<size_t>("version"), 101);
  EXPECT_EQ(file.metadata().Get<size_t>("n_vocab"), 256);
  EXPECT_EQ(file.metadata().Get<size_t>("n_embed"), 128);
  EXPECT_EQ(file.metadata().Get<size_t>("n_layer"), 12);
  EXPECT_EQ(file.metadata().Get<std::string>("data_type"), "q5_1");
  EXPECT_EQ(file.GetTensor("blocks.11.ffn.key.weight").datatype, weft_datatype_q5_1);
  EXPECT_THAT(file.GetTensor("blocks.11.ffn.key.weight").shape, ElementsAre(448, 128));
}

TEST(RwkvBinTest, RefusesOldBlocksAndBadRecords) {
  // The header's type is at 20, and the tensor's rank, name length and type at 24, 28 and 32.
  const std::string file = RwkvBinBytes(kRwkvHeader, {Counting("a", {32}, weft_datatype_q4_0)});
  ExpectRefused(Patched<uint32_t>(Patched<uint32_t>(file, 4, 100), 32, 7), kUnsupported,
                "'a': the q5_0 of file version 100 is retired");
  ExpectRefused(Patched<uint32_t>(file, 4, 1), kUnsupported, "file version 1 is not");
  ExpectRefused(Patched<uint32_t>(file, 20, 4), kUnsupported,
                "q4_1_o of file version 101 is retired");
  ExpectRefused(Patched<uint32_t>(file, 32, 6), kUnsupported,
                "q4_3 of file version 101 is retired");
  ExpectRefused(Patched<uint32_t>(file, 32, 17), kUnsupported, "the type id 17");
  ExpectRefused(Patched<uint32_t>(file, 24, 0), kInvalid, "rank 0");
  ExpectRefused(Patched<int32_t>(file, 28, -1), kInvalid, "the length of a name");
}

std::string SafetensorsWithHeader(const std::string& header, const char* data = "12345678") {
  return Patched<uint64_t>(std::string(8, '\0'), 0, header.size()) + header + data;
}

TEST(SafetensorsTest, ReadsScalarsEmptyTensorsAndDataAtAnOddByte) {
  const std::string header = R"({"s": {"dtype": "BF16", "shape": [], "data_offsets": [0, 2]},
      "z": {"dtype": "F32", "shape": [0, 4], "data_offsets": [0, 0]}})";
  for (const char* padding : {"", " "}) {
    ExpectTensors(ModelFile::Open(WriteModel(SafetensorsWithHeader(header + padding, "12"))),
                  {{"s", weft_datatype_bf16, {}, "12"}, {"z", weft_datatype_fp32, {0, 4}, ""}});
  }
}

TEST(SafetensorsTest, ReadsBytes) {
  const std::vector<TestTensor> tensors = {{"scales", weft_datatype_uint8, {1, 3}, "abc"}};
  ExpectTensors(ModelFile::Open(WriteModel(SafetensorsBytes(tensors))), tensors);
}

TEST(SafetensorsTest, RefusesBadEntries) {
  const auto entry = [](const char* dtype, const char* shape, const char* range) {
    return SafetensorsWithHeader(Concat(R"({"a": {"dtype": ")", dtype, R"(", "shape": )", shape,
                                        R"(, "data_offsets": )", range, "}}"));
  };
  ExpectRefused(entry("F32", "[1]", "[0, 8]"), kInvalid, "needs 4 bytes, but data_offsets spans 8");
  ExpectRefused(entry("F32", "[1]", "[4, 0]"), kInvalid, "not a range");
  ExpectRefused(entry("F32", "[1]", "[4]"), kInvalid, "not a range");
  ExpectRefused(entry("F32", "[-1]", "[0, 4]"), kInvalid, "'a.shape' has -1");
  ExpectRefused(entry("F32", "[4294967296, 4294967296]", "[0, 0]"), kInvalid, "too large");
  ExpectRefused(entry("F3", "[1]", "[0, 4]"), kUnsupported, "the dtype 'F3'");
  ExpectRefused(entry("Q4_0", "[0]", "[0, 0]"), kUnsupported, "the dtype 'Q4_0'");
  ExpectRefused(entry("F32", "[1]", "[0, 4]"), kInvalid, "4 bytes that belong to no tensor");
  ExpectRefused(entry("F32", "[1]", "[4, 8]"), kInvalid, "4 bytes that belong to no tensor");
  ExpectRefused(Patched<int32_t>(entry("F32", "[1]", "[0, 4]"), 0, -1), kInvalid, "header's size");
  const std::string alone = WriteTemporaryFile("model.safetensors", entry("F32", "[2]", "[0, 8]"));
  ExpectFailure([&] { ModelFile::Open(alone); }, kUnreadable, alone, "needs a config.json");
}

TEST(ModelFolderTest, ReadsConfigAndWeights) {
  const std::string folder = WriteModelFolder(R"({"n_layer": 2})", FloatTensors());
  const ModelFile file = ModelFile::Open(folder);
  ExpectTensors(file, FloatTensors());
  EXPECT_EQ(file.metadata().Get<size_t>("n_layer"), 2);
  EXPECT_EQ(file.FindCompanion("config.json"), folder + "/config.json");
}

TEST(ModelFolderTest, ReadsShardsAndNamesTheFileAtFault) {
  const std::string folder = MakeTemporaryFolder();
  const std::string index = folder + "/model.safetensors.index.json";
  const auto open = [&] { ModelFile::Open(folder); };
  ExpectFailure(open, kUnreadable, folder, "neither model.safetensors nor");
  WriteFile(folder + "/tiny.gguf", "");
  ExpectFailure(open, kUnreadable, folder, "such as 'tiny.gguf'");
  WriteFile(index, R"({"weight_map": {"odd": "../1"}})");
  ExpectFailure(open, kInvalid, index, "'../1' is not a plain file name");
  WriteFile(index, R"({"weight_map": {"odd": "1", "matrix": "2"}})");
  WriteFile(folder + "/1", SafetensorsBytes({FloatTensors()[0]}));
  ExpectFailure(open, kUnreadable, folder + "/2", "No such file");
  WriteFile(folder + "/2", "version https://git-lfs.github.com/spec/v1\n");
  ExpectFailure(open, kInvalid, folder + "/2", "Git LFS");
  WriteFile(folder + "/2", SafetensorsBytes({FloatTensors()[1]}));
  ExpectFailure(open, kUnreadable, folder + "/config.json", "No such file");
  WriteFile(folder + "/config.json", "{}");
  ExpectTensors(ModelFile::Open(folder), FloatTensors());
  ExpectTensors(ModelFile::Open(folder + "/2"), FloatTensors());
}

TEST(ModelFolderTest, ReadsPyTorchWeightsWholeOrInShards) {
  const std::string folder = MakeTemporaryFolder();
  WriteFile(folder + "/config.json", R"({"n_layer": 2})");
  WriteFile(folder + "/pytorch_model.bin.index.json",
            R"({"weight_map": {"odd": "1", "matrix": "2"}})");
  WriteFile(folder + "/1", PyTorchBytes({FloatTensors()[0]}));
  WriteFile(folder + "/2", PyTorchBytes({FloatTensors()[1]}));
  ExpectTensors(ModelFile::Open(folder), FloatTensors());
  WriteFile(folder + "/pytorch_model.bin", PyTorchBytes({Counting("whole", {2})}));
  for (const std::string& path : {folder, folder + "/pytorch_model.bin"}) {
    ExpectTensors(ModelFile::Open(path), {Counting("whole", {2})});
    EXPECT_EQ(ModelFile::Open(path).metadata().Get<size_t>("n_layer"), 2);
  }
}

}  // namespace
}  // namespace weft
