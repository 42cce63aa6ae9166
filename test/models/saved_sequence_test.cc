// The format of saved sequences: what it refuses, and what it must keep opening.

#include <gtest/gtest.h>
#include <sys/resource.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "test/files/paths.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/sequences.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

constexpr size_t kVersionOffset = 8;
constexpr size_t kLengthOffset = 24;
constexpr size_t kTokensOffset = 32;

std::string SaveAfter(const TestModel& model, size_t length) {
  const OwnedSequence sequence = model.NewSequence();
  model.Append(sequence, RandomTokens(length, kTransformerVocabulary), weft_llm_output_none);
  return Save(model, sequence);
}

// Changes a field and makes the checksum fit.
template <class Field>
std::string Forged(std::string saved, size_t offset, Field value) {
  std::memcpy(&saved[offset], &value, sizeof(value));
  const size_t checked = saved.size() - sizeof(uint64_t);
  const uint64_t checksum = XXH64(saved.data(), checked, 0);
  std::memcpy(&saved[checked], &checksum, sizeof(checksum));
  return saved;
}

testing::AssertionResult Refuses(const TestModel& model, std::string_view saved,
                                 const char* cause) {
  return FailedWith(Guard([&] { Restore(model, saved); }), weft_status_file_invalid, cause);
}

TEST(SavedSequence, FromAnotherModelIsRefused) {
  RandomLlama llama;
  const std::string path = llama.WriteFolder();
  const std::string saved = SaveAfter(TestModel(path), 5);
  EXPECT_NO_THROW(Restore(TestModel(llama.WriteFolder()), saved));
  EXPECT_TRUE(Refuses(TestModel(path, kPrecise), saved, "another model"));
  EXPECT_TRUE(
      Refuses(TestModel(path, {.weight_type = weft_datatype_q8_0}), saved, "another model"));
  EXPECT_TRUE(
      Refuses(TestModel(llama.WriteFolder(R"("rope_theta": 500,)")), saved, "another model"));
  for (float& weight : llama.weights.tensors["model.layers.1.mlp.up_proj.weight"].values)
    weight *= 1.01F;
  EXPECT_TRUE(Refuses(TestModel(llama.WriteFolder()), saved, "another model"));
}

TEST(SavedSequence, ThatIsCutOrDamagedIsRefused) {
  const TestModel model(RandomLlama().WriteFolder());
  const std::string saved = SaveAfter(model, 5);
  for (size_t offset = 0; offset < saved.size(); offset += offset < 64 ? 1 : 251) {
    std::string damaged = saved;
    damaged[offset] ^= 0x10;
    EXPECT_TRUE(Refuses(model, damaged, "")) << offset;
    EXPECT_TRUE(Refuses(model, saved.substr(0, offset), "")) << offset;
  }
  EXPECT_TRUE(Refuses(model, saved.substr(0, saved.size() - 1), "bytes, but its 5 tokens need"));
  EXPECT_TRUE(Refuses(model, saved + ' ', "bytes, but its 5 tokens need"));
  EXPECT_TRUE(Refuses(model, "<html>", "not a saved sequence"));
}

TEST(SavedSequence, WithAFittingChecksumIsStillValidated) {
  for (const std::string& path : {WriteLongLlama(20), RandomRwkv(RwkvVersion::k7).WriteBin()}) {
    const TestModel model(path);
    const std::string saved = SaveAfter(model, 5);
    EXPECT_TRUE(Refuses(model, Forged(saved, kVersionOffset, uint64_t{2}), "format version 2"));
    for (const uint64_t length :
         {uint64_t{4}, uint64_t{1} << 40, (uint64_t{1} << 62) + 5, ~uint64_t{0}}) {
      EXPECT_TRUE(Refuses(model, Forged(saved, kLengthOffset, length), "saved sequence"));
    }
    EXPECT_TRUE(Refuses(model, Forged(saved, kTokensOffset, -1), "token -1 is outside"));
    const OwnedSequence spoiled =
        Restore(model, Forged(saved, kTokensOffset + 5 * sizeof(int32_t), -1));
    EXPECT_EQ(Guard([&] { model.Append(spoiled, std::vector{1}); }), weft_status_not_finite);
  }
}

TEST(SavedSequence, HoldsOnlyTheWindow) {
  const TestModel model(WriteLongLlama(128));
  EXPECT_EQ(SaveAfter(model, 1000).size(), kTokensOffset + 1000 * sizeof(int32_t) +
                                               3 * model.Info().page_bytes + sizeof(uint64_t));
}

TEST(SavedSequence, LeavesTheOldFileWhenTheDiskIsFull) {
  const TestModel model(RandomLlama().WriteFolder());
  const OwnedSequence sequence = Restore(model, SaveAfter(model, 5));
  const std::filesystem::path path = WriteTemporaryFile("state", "old");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight = {1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const weft_status status = weft_llm_save_sequence_file(model.get(), sequence.get(), path.c_str());
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(FailedWith(status, weft_status_file_unreadable, "cannot write"));
  EXPECT_EQ(ReadFile(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path.parent_path()), {}), 1);
}

// The files in saved/ were written by version 0.1.0, on the baseline tier. Never replace them: if
// this fails, then users' saved sequences no longer open.
TEST(SavedSequence, OfVersion1KeepsOpening) {
  for (const char* name : {"llama", "rwkv7"}) {
    const std::string stem = Concat("test/models/saved/", name);
    const TestModel model(stem + ".gguf");
    const OwnedSequence restored = Restore(model, ReadFile(stem + ".v1.seq"));
    ASSERT_EQ(InfoOf(restored).length, 100);
    const OwnedSequence fresh = model.NewSequence();
    model.Append(fresh, TokensOf(restored), weft_llm_output_none);
    const std::vector next = {1, 2, 3};
    // Tiers round differently, which can move a cached f16 by one step.
    EXPECT_TRUE(AllNear(model.Append(restored, next), Widen(model.Append(fresh, next)), 1e-3))
        << name;
  }
}

}  // namespace
}  // namespace weft::test
