// Files as publishers ship them, and writes that end badly.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>

#include "test/files/paths.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

using OwnedTokenizer = Owned<weft_llm_tokenizer_t, weft_llm_delete_tokenizer>;

const std::vector<int32_t>& Prompt() {
  static const std::vector<int32_t> kTokens = RandomTokens(5, kTransformerVocabulary);
  return kTokens;
}

OwnedTokenizer OpenTokenizer(const std::string& path) {
  return CreateOwned<OwnedTokenizer>(weft_llm_load_tokenizer, path.c_str());
}

TEST(Safetensors, WhoseDataStartsAtAnyByteGiveTheSameLogits) {
  const std::string folder = RandomLlama().WriteFolder();
  const std::vector<float> expected = TestModel(folder).Logits(Prompt());
  std::string file = ReadFile(folder + "/model.safetensors");
  for (int shift = 1; shift < 4; ++shift) {
    uint64_t header_size = 0;
    std::memcpy(&header_size, file.data(), sizeof(header_size));
    file.insert(sizeof(header_size) + header_size++, " ");
    std::memcpy(file.data(), &header_size, sizeof(header_size));
    WriteFile(folder + "/model.safetensors", file);
    EXPECT_TRUE(SameBits(TestModel(folder).Logits(Prompt()), expected)) << shift;
  }
}

// The sizes are the defaults of Gemma3TextConfig in transformers.
TEST(Gemma3, WithoutHeadCountsHasEightHeadsOverFourOf256Channels) {
  RandomDecoder gemma(Family::kGemma3, /*tied=*/true);
  for (size_t layer = 0; layer < kTransformerLayers; ++layer) {
    const std::string attention = Concat("model.layers.", layer, ".self_attn.");
    gemma.weights.AddLinear(attention + "q_proj", 8 * 256, kTransformerWidth);
    gemma.weights.AddLinear(attention + "k_proj", 4 * 256, kTransformerWidth);
    gemma.weights.AddLinear(attention + "v_proj", 4 * 256, kTransformerWidth);
    gemma.weights.AddLinear(attention + "o_proj", kTransformerWidth, 8 * 256);
    gemma.weights.AddNorm(attention + "q_norm", 256, false);
    gemma.weights.AddNorm(attention + "k_norm", 256, false);
  }
  const auto logits = [&](const char* heads) {
    const std::string config =
        Concat(R"({"model_type": "gemma3", "text_config": {)", heads, R"("hidden_size": )",
               kTransformerWidth, R"(, "num_hidden_layers": )", kTransformerLayers, "}}");
    std::vector<TestTensor> tensors = gemma.StoredWeights().Encode();
    for (TestTensor& tensor : tensors) tensor.name.insert(0, "language_model.");
    return TestModel(WriteModelFolder(config, tensors)).Logits(Prompt());
  };
  EXPECT_TRUE(
      SameBits(logits(""),
               logits(R"("num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,)")));
}

// Token 0 is "a", the last is the added token "<last>", and the others spell their ids.
std::string WriteTokenizer(size_t size) {
  std::string vocabulary = R"("a": 0)";
  for (size_t id = 1; id + 1 < size; ++id) vocabulary += Concat(",\"", id, "\": ", id);
  return WriteTemporaryFile(
      "tokenizer.json",
      Concat(R"({"added_tokens": [{"content": "<last>", "special": false, "id": )", size - 1,
             R"(}], "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
             "decoder": {"type": "ByteLevel"}, "model": {"type": "BPE", "merges": [], "vocab": {)",
             vocabulary, "}}}"));
}

TEST(Vocabulary, Of151669TokensFits151936RowsWhoseSpareIdsDecodeToNothing) {
  RandomLlama llama(/*tied=*/true);
  llama.weights.AddLinear("model.embed_tokens", 151936, kTransformerWidth);
  const TestModel model(llama.WriteFolder());
  const OwnedTokenizer tokenizer = OpenTokenizer(WriteTokenizer(151669));
  EXPECT_EQ(weft_llm_check_tokenizer(model.get(), tokenizer.get()), weft_status_success);
  for (const auto& [token, text] : {std::pair{151668, "<last>"}, {151669, ""}, {151935, ""}}) {
    size_t size = 0;
    const char* bytes = nullptr;
    ThrowIfFailed(weft_llm_get_token_bytes(tokenizer.get(), token, &size, &bytes));
    EXPECT_EQ(std::string(bytes, size), text);
    EXPECT_EQ(model.Logits(std::vector{token}).size(), 151936);
  }
}

TEST(Vocabulary, WithAnAddedTokenPastTheLastRowFailsOnlyWhenThatIsUsed) {
  const TestModel model(RandomLlama().WriteFolder());
  const OwnedTokenizer tokenizer = OpenTokenizer(WriteTokenizer(kTransformerVocabulary + 1));
  EXPECT_EQ(weft_llm_check_tokenizer(model.get(), tokenizer.get()), weft_status_success);
  const auto evaluate = [&](std::string_view text) {
    std::vector<int32_t> tokens(2);
    size_t count = 0;
    ThrowIfFailed(weft_llm_tokenize(tokenizer.get(), text.size(), text.data(), 0, tokens.size(),
                                    tokens.data(), &count));
    model.Logits(std::span(tokens).first(count));
  };
  EXPECT_NO_THROW(evaluate("a7"));
  EXPECT_TRUE(FailedWith(Guard([&] { evaluate("a<last>"); }), weft_status_invalid_parameter,
                         "token 70 at position 1 is outside the vocabulary of 70"));
}

TEST(Vocabulary, OfThePileCannotBelongToAWorldModel) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  const TestModel model(RandomRwkv(RwkvVersion::k4, 65536).WriteBin());
  const auto check = [&](const char* file) {
    return weft_llm_check_tokenizer(model.get(), OpenTokenizer(TestDataPath(file)).get());
  };
  EXPECT_EQ(check("tokenizers/rwkv_vocab_v20230424.txt"), weft_status_success);
  EXPECT_TRUE(FailedWith(check("tokenizers/20B_tokenizer.json"), weft_status_invalid_parameter,
                         "50277 tokens cannot belong to a model with 65536"));
}

class WritingDeathTest : public testing::Test {
 protected:
  // `on_overflow` runs when a file passes 4 KiB, and the write fails if that returns.
  [[noreturn]] static void WriteOnSmallDisk(const std::function<weft_status()>& write,
                                            void (*on_overflow)(int)) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    std::signal(SIGXFSZ, on_overflow);
    const rlimit small = {4096, 4096};
    setrlimit(RLIMIT_FSIZE, &small);
    std::_Exit(FailedWith(write(), weft_status_file_unreadable, "cannot write") ? 0 : 1);
  }

  static void Die(int /*signal*/) { std::raise(SIGKILL); }

  void ExpectOldFileToSurvive(const std::function<weft_status()>& write) const {
    EXPECT_EXIT(WriteOnSmallDisk(write, SIG_IGN), testing::ExitedWithCode(0), "");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(output.parent_path()), {}), 1);
    EXPECT_EXIT(WriteOnSmallDisk(write, Die), testing::KilledBySignal(SIGKILL), "");
    EXPECT_EQ(ReadFile(output), "old");
  }

  const std::string input = RandomLlama().WriteGguf();
  const TestModel model{input};
  const std::filesystem::path output = WriteTemporaryFile("output", "old");
};

TEST_F(WritingDeathTest, AFullDiskOrAKillWhileQuantizingLeavesTheOldFile) {
  const weft_llm_quantization quantization = {.type = "q4_0"};
  ExpectOldFileToSurvive([&] {
    return weft_llm_quantize(input.c_str(), output.c_str(), &quantization, nullptr, nullptr);
  });
}

TEST_F(WritingDeathTest, AFullDiskOrAKillWhileSavingLeavesTheOldFile) {
  const OwnedSequence sequence = model.NewSequence();
  model.Append(sequence, Prompt());
  ExpectOldFileToSurvive(
      [&] { return weft_llm_save_sequence_file(model.get(), sequence.get(), output.c_str()); });
}

}  // namespace
}  // namespace weft::test
