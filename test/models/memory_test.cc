// Evaluation under an allocator that counts, and that can be made to fail.

#include <gtest/gtest.h>

#include <cstdlib>

#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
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
          return ++allocations == failing_allocation ||
                         posix_memalign(&memory, alignment, size) != 0
                     ? nullptr
                     : memory;
        },
        .aligned_deallocate = [](void* /*context*/, void* memory) { std::free(memory); }};
    ASSERT_EQ(weft_initialize(&allocator), weft_status_success);
  }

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

}  // namespace
}  // namespace weft::test
