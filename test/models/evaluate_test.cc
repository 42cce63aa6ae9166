// Batches, chunks and sequences.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

constexpr size_t kVocabulary = kTransformerVocabulary;

std::span<const float> Rows(const std::vector<float>& logits, size_t begin, size_t end) {
  return std::span(logits).subspan(begin * kVocabulary, (end - begin) * kVocabulary);
}

struct Kind {
  const char* name;
  std::string (*write)();
  weft_datatype type = weft_datatype_q4_0;
};

class QuantizedModel : public testing::TestWithParam<Kind> {
 protected:
  TestModel Load(size_t threads = 1, size_t chunk = 0) const {
    return TestModel(file, {.weight_type = GetParam().type, .chunk_tokens = chunk}, threads);
  }

  const std::string file = GetParam().write();
  // Past the default chunk, and five pages.
  const std::vector<int32_t> prompt = RandomTokens(300, kVocabulary);
  // From one thread and one call.
  const std::vector<float> alone = Load().Logits(prompt);
};

TEST_P(QuantizedModel, GivesTheSameBitsForAnyThreadsAndChunks) {
  for (const size_t threads : {1, 2, 3}) {
    for (const size_t chunk : {1, 7, 64}) {
      // Token by token is slow with more threads than cores; three pages are enough.
      const size_t length = chunk == 1 ? 130 : prompt.size();
      EXPECT_TRUE(SameBits(Load(threads, chunk).Logits(std::span(prompt).first(length)),
                           Rows(alone, 0, length)))
          << threads << " threads, chunks of " << chunk;
    }
  }
}

TEST_P(QuantizedModel, GivesTheSameBitsWhicheverLogitsAreAskedFor) {
  const TestModel model = Load(2, 64);
  const OwnedSequence sequence = model.NewSequence();
  const std::span<const int32_t> tokens = prompt;
  model.Append(sequence, tokens.first(100), weft_llm_output_none);
  EXPECT_TRUE(SameBits(model.Append(sequence, tokens.subspan(100, 90), weft_llm_output_last),
                       Rows(alone, 189, 190)));
  model.Append(sequence, tokens.subspan(190, 1), weft_llm_output_none);
  EXPECT_TRUE(SameBits(model.Append(sequence, tokens.subspan(191)), Rows(alone, 191, 300)));
  EXPECT_EQ(InfoOf(sequence).length, 300);
}

// In each round, three sequences take turns at prompts, single tokens and nothing.
TEST_P(QuantizedModel, GivesTheSameBitsInABatch) {
  constexpr std::array<size_t, 5> kLengths = {70, 1, 0, 33, 1};
  const TestModel model = Load(3, 64);
  const std::array texts = {prompt, RandomTokens(300, kVocabulary, 2),
                            RandomTokens(300, kVocabulary, 3)};
  const std::array sequences = {model.NewSequence(), model.NewSequence(), model.NewSequence()};
  std::array<std::vector<float>, 3> logits;
  logits.fill(std::vector<float>(alone.size()));
  for (size_t round = 0; round < 2 * kLengths.size(); ++round) {
    std::vector<weft_llm_request> requests;
    for (size_t i = 0; i < sequences.size(); ++i) {
      const size_t start = InfoOf(sequences[i]).length;
      requests.push_back({sequences[i].get(), kLengths[(round + i) % kLengths.size()],
                          &texts[i][start], weft_llm_output_all, &logits[i][start * kVocabulary]});
    }
    std::rotate(requests.begin(), requests.begin() + round % 3, requests.end());
    ASSERT_EQ(weft_llm_evaluate(model.get(), 3, requests.data()), weft_status_success);
  }
  for (size_t i = 0; i < sequences.size(); ++i) {
    ASSERT_EQ(InfoOf(sequences[i]).length, 210);
    EXPECT_TRUE(SameBits(Rows(logits[i], 0, 210), Rows(Load().Logits(texts[i]), 0, 210))) << i;
  }
}

TEST_P(QuantizedModel, ABadTokenInTheMiddleOfABatchChangesNothing) {
  const TestModel model = Load(1, 7);
  const std::array sequences = {model.NewSequence(), model.NewSequence(), model.NewSequence()};
  for (const OwnedSequence& sequence : sequences)
    model.Append(sequence, std::span(prompt).first(5));
  for (const int32_t bad : {int32_t{kVocabulary}, -1}) {
    const std::array<int32_t, 3> spoiled = {1, bad, 2};
    const std::array<weft_llm_request, 3> requests = {{{sequences[0].get(), 20, prompt.data()},
                                                       {sequences[1].get(), 3, spoiled.data()},
                                                       {sequences[2].get(), 1, prompt.data()}}};
    EXPECT_TRUE(FailedWith(
        weft_llm_evaluate(model.get(), 3, requests.data()), weft_status_invalid_parameter,
        Concat("token ", bad, " at position 6 is outside the vocabulary of 70")));
  }
  for (const OwnedSequence& sequence : sequences) {
    EXPECT_TRUE(
        SameBits(model.Append(sequence, std::span(prompt).subspan(5, 4)), Rows(alone, 5, 9)));
  }
}

TEST_P(QuantizedModel, AResetSequenceIsAsNew) {
  const TestModel model = Load();
  const OwnedSequence sequence = model.NewSequence();
  model.Append(sequence, RandomTokens(150, kVocabulary, 9));
  ASSERT_EQ(weft_llm_reset_sequence(sequence.get()), weft_status_success);
  EXPECT_TRUE(SameBits(model.Append(sequence, prompt), alone));
}

INSTANTIATE_TEST_SUITE_P(
    , QuantizedModel,
    testing::Values(Kind{"Rwkv4", [] { return RandomRwkv(RwkvVersion::k4).WriteBin(); }},
                    Kind{"Rwkv6", [] { return RandomRwkv(RwkvVersion::k6).WriteBin(); }},
                    Kind{"Rwkv7", [] { return RandomRwkv(RwkvVersion::k7).WriteBin(); }},
                    Kind{"Llama", [] { return RandomLlama().WriteGguf(); }},
                    Kind{"LlamaNuq", [] { return RandomLlama().WriteGguf(); }, weft_datatype_nuq},
                    Kind{"Mistral",
                         [] {
                           return RandomLlama().WriteFolder(R"("sliding_window": 70,)", "mistral");
                         }},
                    Kind{"Gpt2", [] { return RandomGpt2().WriteFolder(); }}),
    [](const testing::TestParamInfo<Kind>& kind) { return kind.param.name; });

weft_status Evaluate(const TestModel& model, const std::vector<weft_llm_request>& requests) {
  return weft_llm_evaluate(model.get(), requests.size(), requests.data());
}

TEST(Evaluate, TakesThousandsOfTokensInOneCall) {
  const std::string path = RandomRwkv(RwkvVersion::k7).WriteBin();
  const std::vector<int32_t> tokens = RandomTokens(4096, kVocabulary);
  EXPECT_TRUE(SameBits(TestModel(path).Logits(tokens, weft_llm_output_last),
                       Rows(TestModel(path, {.chunk_tokens = 100}).Logits(tokens), 4095, 4096)));
}

TEST(Evaluate, RejectsAContextPastTheLimit) {
  const TestModel model(RandomGpt2().WriteFolder());
  const std::vector<int32_t> tokens = RandomTokens(kTransformerContext, kVocabulary);
  const OwnedSequence sequence = model.NewSequence();
  model.Append(sequence, std::span(tokens).first(390));
  EXPECT_TRUE(FailedWith(Evaluate(model, {{sequence.get(), 11, tokens.data()}}),
                         weft_status_invalid_parameter,
                         "401 tokens is past the model's context limit of 400"));
  EXPECT_TRUE(SameBits(model.Append(sequence, std::span(tokens).subspan(390)),
                       Rows(model.Logits(tokens), 390, 400)));
}

TEST(Evaluate, RejectsMalformedRequests) {
  const std::string path = RandomLlama().WriteFolder();
  const TestModel model(path);
  const OwnedSequence own = model.NewSequence();
  const OwnedSequence foreign = TestModel(path).NewSequence();  // It outlives its model.
  const int32_t token = 1;
  float logit = 0;
  const std::pair<std::vector<weft_llm_request>, const char*> cases[] = {
      {{{own.get(), 1, &token}, {own.get(), 1, &token}}, "appears in two requests"},
      {{{foreign.get(), 1, &token}}, "belongs to another model"},
      {{{nullptr, 1, &token}}, "sequence is null"},
      {{{own.get(), 1, nullptr}}, "tokens is null"},
      {{{own.get(), 1, &token, weft_llm_output_all}}, "logits is null"},
      {{{own.get(), 0, &token, weft_llm_output_last, &logit}}, "at least one token"},
      {{{own.get(), 1, &token, static_cast<weft_llm_output>(3), &logit}}, "unknown kind"},
  };
  for (const auto& [requests, cause] : cases) {
    EXPECT_TRUE(FailedWith(Evaluate(model, requests), weft_status_invalid_parameter, cause))
        << cause;
  }
  EXPECT_EQ(Evaluate(model, {}), weft_status_success);
  EXPECT_EQ(InfoOf(own).length, 0);
}

// Token 0 has an embedding of NaN.
void ExpectFailureUntilReset(const TestModel& model) {
  const std::vector<int32_t> good = {1, 2, 3};
  const std::vector<int32_t> bad = {1, 2, 3, 4, 5, 0};
  const std::array sequences = {model.NewSequence(), model.NewSequence()};
  std::vector<float> garbage(kVocabulary);
  std::vector<float> logits(3 * kVocabulary);
  EXPECT_TRUE(FailedWith(
      Evaluate(model, {{sequences[0].get(), 6, bad.data(), weft_llm_output_last, garbage.data()},
                       {sequences[1].get(), 3, good.data(), weft_llm_output_all, logits.data()}}),
      weft_status_not_finite, "the logits at position 5 are not finite"));
  EXPECT_TRUE(InfoOf(sequences[0]).failed);
  EXPECT_FALSE(InfoOf(sequences[1]).failed);
  EXPECT_TRUE(SameBits(logits, model.Logits(good)));

  EXPECT_TRUE(FailedWith(Evaluate(model, {{sequences[0].get(), 3, good.data()}}),
                         weft_status_invalid_state, "reset"));
  ASSERT_EQ(weft_llm_reset_sequence(sequences[0].get()), weft_status_success);
  EXPECT_TRUE(SameBits(model.Append(sequences[0], good), logits));
}

TEST(Evaluate, ASequenceWithNanLogitsFailsAloneUntilItIsReset) {
  RandomLlama llama;
  llama.weights.tensors["model.embed_tokens.weight"].values[0] = std::nanf("");
  ExpectFailureUntilReset(TestModel(llama.WriteFolder()));
  RandomRwkv rwkv(RwkvVersion::k7);
  rwkv.weights.tensors["emb.weight"].values[0] = std::nanf("");
  ExpectFailureUntilReset(TestModel(rwkv.WriteBin()));
}

TEST(Evaluate, AnInfiniteLogitOfEitherSignFailsItsSequence) {
  for (const float infinity : {INFINITY, -INFINITY}) {
    RandomRwkv rwkv(RwkvVersion::k7);
    rwkv.weights.tensors["head.weight"].values.back() = infinity;
    const TestModel model(rwkv.WriteBin());
    const OwnedSequence sequence = model.NewSequence();
    EXPECT_TRUE(FailedWith(Guard([&] { model.Append(sequence, std::vector{1}); }),
                           weft_status_not_finite, "the logits at position 0 are not finite"));
    EXPECT_TRUE(InfoOf(sequence).failed);
  }
}

}  // namespace
}  // namespace weft::test
