// Evaluation under an allocator that counts, hands out dirty memory and can be made to fail.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/sequences.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

class Memory : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    const weft_allocator allocator = {
        .aligned_allocate = [](void* /*context*/, size_t alignment, size_t size) -> void* {
          void* memory = nullptr;
          if (++allocations == failing_allocation ||
              posix_memalign(&memory, alignment, size) != 0) {
            return nullptr;
          }
          sizes[memory] = size;
          return std::memset(memory, static_cast<int>(allocations), size);
        },
        .aligned_deallocate =
            [](void* /*context*/, void* memory) {
              sizes.erase(memory);
              std::free(memory);
            }};
    ASSERT_EQ(weft_initialize(&allocator), weft_status_success);
  }

  // Of all models and sequences.
  static size_t PagesHeld(const TestModel& model) {
    return std::ranges::count(sizes, model.Info().page_bytes,
                              [](const auto& entry) { return entry.second; });
  }

  static inline std::map<void*, size_t> sizes;
  static inline size_t allocations = 0;
  static inline size_t failing_allocation = 0;

  const std::vector<std::string> paths = {RandomLlama().WriteGguf(),
                                          RandomRwkv(RwkvVersion::k7).WriteBin()};
  const std::vector<int32_t> prompt = RandomTokens(150, kTransformerVocabulary);
};

TEST_F(Memory, DecodingWithinAPageAllocatesNothing) {
  for (const std::string& path : paths) {
    const TestModel model(path);
    const OwnedSequence sequence = model.NewSequence();
    model.Append(sequence, std::span(prompt).first(70), weft_llm_output_last);
    model.Append(sequence, {&prompt[70], 1});
    const size_t before = allocations;
    for (size_t i = 71; i < 128; ++i) model.Append(sequence, {&prompt[i], 1});
    EXPECT_EQ(allocations, before) << path;
  }
}

TEST_F(Memory, ALoadThatRunsOutOfMemoryLeaksNothing) {
  const size_t held = sizes.size();
  size_t failures = 0;
  for (;; ++failures) {
    failing_allocation = allocations + failures + 1;
    const weft_status status = Guard([&] { TestModel(paths[0]).NewSequence(); });
    const bool has_failed = allocations >= std::exchange(failing_allocation, 0);
    ASSERT_EQ(status, has_failed ? weft_status_out_of_memory : weft_status_success)
        << failures << ": " << weft_last_error();
    ASSERT_EQ(sizes.size(), held) << failures;
    if (!has_failed) break;
  }
  EXPECT_GT(failures, 0);
}

TEST_F(Memory, ACallThatRunsOutOfMemoryChangesNothing) {
  for (const std::string& path : paths) {
    const std::vector<float> expected = TestModel(path).Logits(prompt, weft_llm_output_last);
    size_t failures = 0;
    for (;; ++failures) {
      const TestModel model(path, {.chunk_tokens = 64});
      const OwnedSequence sequence = model.NewSequence();
      failing_allocation = allocations + failures + 1;
      const weft_status status =
          Guard([&] { model.Append(sequence, prompt, weft_llm_output_last); });
      failing_allocation = 0;
      if (status == weft_status_success) break;
      ASSERT_EQ(status, weft_status_out_of_memory) << weft_last_error();
      ASSERT_TRUE(SameBits(model.Append(sequence, prompt, weft_llm_output_last), expected));
    }
    EXPECT_GT(failures, 0);
  }
}

TEST_F(Memory, AWindowKeepsOnlyItsPagesAndReusesThem) {
  const TestModel model(WriteLongLlama(128), {.chunk_tokens = 64});
  const size_t others = PagesHeld(model);
  const OwnedSequence sequence = model.NewSequence();
  model.Append(sequence, RandomTokens(2100, kTransformerVocabulary), weft_llm_output_none);
  // Two for the window, and one each for a chunk, short rewinds and the page begun.
  EXPECT_EQ(PagesHeld(model) - others, 5);
  model.Append(sequence, {prompt.data(), 1});
  const size_t before = allocations;
  for (size_t i = 0; i < 500; ++i) model.Append(sequence, {prompt.data(), 1});
  EXPECT_EQ(allocations, before);
}

TEST_F(Memory, ClonesShareTheirWholePages) {
  const TestModel model(paths[0]);
  const OwnedSequence sequence = model.NewSequence();
  model.Append(sequence, prompt);
  const size_t before = PagesHeld(model);
  const OwnedSequence clone = Clone(sequence);
  EXPECT_EQ(PagesHeld(model), before);
  model.Append(clone, {prompt.data(), 1});
  model.Append(sequence, {prompt.data(), 1});
  EXPECT_EQ(PagesHeld(model), before + 1);
}

TEST_F(Memory, SequenceCallsThatRunOutOfMemoryChangeNothingAndLeakNothing) {
  for (const std::string& path : {WriteLongLlama(20), paths[1]}) {
    const TestModel model(path);
    const auto start = [&] {
      OwnedSequence sequence = model.NewSequence();
      model.Append(sequence, std::span(prompt).first(10), weft_llm_output_none);
      ThrowIfFailed(weft_llm_checkpoint_sequence(sequence.get()));
      model.Append(sequence, prompt, weft_llm_output_none);
      return sequence;
    };
    const std::string saved = Save(model, start());
    const size_t held = sizes.size();
    weft_status status = weft_status_out_of_memory;
    for (size_t failures = 0; status != weft_status_success; ++failures) {
      ASSERT_EQ(sizes.size(), held);
      const OwnedSequence sequence = start();
      failing_allocation = allocations + failures + 1;
      status = Guard([&] {
        Clone(Restore(model, saved));
        ThrowIfFailed(weft_llm_checkpoint_sequence(sequence.get()));
        Rewind(model, sequence, 30);
      });
      failing_allocation = 0;
      ASSERT_TRUE(status == weft_status_success ||
                  (status == weft_status_out_of_memory && Save(model, sequence) == saved));
    }
  }
}

}  // namespace
}  // namespace weft::test
