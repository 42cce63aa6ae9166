// Cloning, rewinding, saving and cancelling: each must give the bits of a fresh run.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <functional>
#include <random>
#include <thread>

#include "test/files/paths.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/sequences.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"
#include "test/support/guarded.h"

namespace weft::test {
namespace {

constexpr size_t kVocabulary = kTransformerVocabulary;

using Tokens = std::vector<int32_t>;

Tokens Joined(std::span<const int32_t> first, std::span<const int32_t> second) {
  Tokens tokens(first.begin(), first.end());
  tokens.insert(tokens.end(), second.begin(), second.end());
  return tokens;
}

// A cancelled model refuses any call that would evaluate a token.
bool RewindsForFree(const TestModel& model, const OwnedSequence& sequence, size_t length) {
  const OwnedSequence clone = Clone(sequence);
  ThrowIfFailed(weft_llm_cancel(model.get()));
  const weft_status status = weft_llm_rewind_sequence(model.get(), clone.get(), length);
  ThrowIfFailed(weft_llm_resume(model.get()));
  EXPECT_EQ(InfoOf(clone).length, status == weft_status_success ? length : InfoOf(sequence).length);
  return status == weft_status_success;
}

struct Kind {
  const char* name;
  std::string (*write)();
};

class AnyState : public testing::TestWithParam<Kind> {
 protected:
  OwnedSequence Start(std::span<const int32_t> tokens) const {
    OwnedSequence sequence = model.NewSequence();
    model.Append(sequence, tokens, weft_llm_output_none);
    return sequence;
  }

  // Whether `sequence` holds `tokens`, and a clone goes on as a new sequence of them would.
  testing::AssertionResult Holds(const OwnedSequence& sequence,
                                 std::span<const int32_t> tokens) const {
    if (!std::ranges::equal(TokensOf(sequence), tokens)) {
      return testing::AssertionFailure() << "the sequence has other tokens";
    }
    return SameBits(model.Append(Clone(sequence), other.first(3)),
                    model.Append(Start(tokens), other.first(3)));
  }

  const std::string path = GetParam().write();
  const TestModel model{path, {.chunk_tokens = 48}};
  const Tokens random = RandomTokens(2000, kVocabulary);
  const std::span<const int32_t> text = std::span(random).first(1000);
  const std::span<const int32_t> other = std::span(random).last(1000);
};

TEST_P(AnyState, RewindsFrom1000TokensTo400) {
  const OwnedSequence sequence = Start(text);
  Rewind(model, sequence, 400);
  EXPECT_TRUE(SameBits(model.Append(sequence, other.first(100)),
                       model.Append(Start(text.first(400)), other.first(100))));
  EXPECT_TRUE(FailedWith(weft_llm_rewind_sequence(model.get(), sequence.get(), 501),
                         weft_status_invalid_parameter, "a sequence of 500 tokens to 501"));
}

TEST_P(AnyState, ClonesPartWaysInOneBatchAndOutliveTheOriginal) {
  OwnedSequence original = Start(text.first(300));
  const std::array clones = {Clone(original), Clone(original)};
  const std::array<weft_llm_request, 3> requests = {{{clones[0].get(), 200, other.data()},
                                                     {original.get(), 1, text.data()},
                                                     {clones[1].get(), 10, &other[500]}}};
  ASSERT_EQ(weft_llm_evaluate(model.get(), 3, requests.data()), weft_status_success);
  EXPECT_TRUE(Holds(original, Joined(text.first(300), text.first(1))));
  original.reset();
  EXPECT_TRUE(Holds(clones[0], Joined(text.first(300), other.first(200))));
  EXPECT_TRUE(Holds(clones[1], Joined(text.first(300), other.subspan(500, 10))));
}

TEST_P(AnyState, FollowsAPromptThatDiverges) {
  const OwnedSequence sequence = Start(text.first(300));
  const auto match = [&](std::span<const int32_t> prompt) {
    size_t kept = 0;
    ThrowIfFailed(
        weft_llm_match_sequence(model.get(), sequence.get(), prompt.size(), prompt.data(), &kept));
    EXPECT_TRUE(Holds(sequence, prompt.first(kept)));
    return kept;
  };
  EXPECT_EQ(match(text), 300);
  EXPECT_EQ(match(text.first(300)), 299);
  Tokens edited(text.begin(), text.end());
  edited[90] ^= 1;
  EXPECT_EQ(match(edited), 90);
  EXPECT_EQ(match(text.first(1)), 0);
}

TEST_P(AnyState, RestoresInAnotherModelFromMemoryOrAFile) {
  const TestModel second(path, {}, 2);
  for (const size_t length : {0, 1, 128, 333}) {
    const OwnedSequence sequence = Start(text.first(length));
    const std::string saved = Save(model, sequence);
    const std::string file = WriteTemporaryFile("state", "old");
    ASSERT_EQ(weft_llm_save_sequence_file(model.get(), sequence.get(), file.c_str()),
              weft_status_success);
    EXPECT_TRUE(ReadFile(file) == saved);

    const auto from_file =
        CreateOwned<OwnedSequence>(weft_llm_restore_sequence_file, second.get(), file.c_str());
    EXPECT_TRUE(SameBits(second.Append(from_file, other.first(70)),
                         model.Append(sequence, other.first(70))));
    const std::string shifted = " " + saved;
    const OwnedSequence unaligned = Restore(model, std::string_view{shifted}.substr(1));
    Rewind(model, unaligned, length / 3);
    EXPECT_TRUE(Holds(unaligned, text.first(length / 3)));
  }
}

TEST_P(AnyState, SavesNothingOfEarlierOrRewoundTokens) {
  const OwnedSequence sequence = Start(other.first(500));
  ASSERT_EQ(weft_llm_reset_sequence(sequence.get()), weft_status_success);
  model.Append(sequence, Joined(text.first(270), other.first(30)), weft_llm_output_none);
  Rewind(model, sequence, 270);
  model.Append(sequence, text.subspan(270, 2));
  EXPECT_TRUE(Save(model, sequence) == Save(model, Start(text.first(272))));
}

TEST_P(AnyState, SurvivesAnyMixOfOperations) {
  struct Twin {
    OwnedSequence sequence;
    Tokens tokens;
  };
  std::array twins = {Twin{Start({})}, Twin{Start({})}};
  std::minstd_rand generator(7);
  const auto below = [&](size_t end) { return generator() % end; };
  for (size_t step = 0; step < 150; ++step) {
    auto& [sequence, tokens] = twins[below(2)];
    const size_t operation = tokens.size() > 600 ? 0 : below(10);
    if (operation < 2) {
      const size_t reach = operation == 0 ? tokens.size() : std::min<size_t>(tokens.size(), 70);
      tokens.resize(tokens.size() - below(reach + 1));
      Rewind(model, sequence, tokens.size());
    } else if (operation == 2) {
      ThrowIfFailed(weft_llm_checkpoint_sequence(sequence.get()));
    } else if (operation == 3) {
      twins[below(2)] = {Clone(sequence), tokens};
    } else if (operation == 4) {
      sequence = Restore(model, Save(model, sequence));
    } else {
      const auto more = other.subspan(below(500), std::array{1, 1, 30, 64, 260}[below(5)]);
      model.Append(sequence, more, weft_llm_output_none);
      tokens = Joined(tokens, more);
    }
    if (step % 10 == 9) {
      ASSERT_TRUE(Holds(sequence, tokens)) << "step " << step;
    }
  }
}

// Cancels a model from a signal handler, at the moment when something writes to `page`.
class Tripwire {
 public:
  Tripwire(weft_llm_model_t model, float* page) {
    armed_model = model;
    armed_page = page;
    struct sigaction action {};
    action.sa_handler = [](int /*signal*/) {
      weft_llm_cancel(armed_model);
      mprotect(armed_page, 1, PROT_READ | PROT_WRITE);
    };
    action.sa_flags = SA_RESETHAND;  // Any other fault is a real one.
    sigaction(SIGSEGV, &action, &previous_);
    EXPECT_EQ(mprotect(page, 1, PROT_READ), 0);
  }
  ~Tripwire() { sigaction(SIGSEGV, &previous_, nullptr); }
  Tripwire(const Tripwire&) = delete;
  Tripwire& operator=(const Tripwire&) = delete;

 private:
  static inline weft_llm_model_t armed_model;
  static inline float* armed_page;
  struct sigaction previous_ {};
};

TEST_P(AnyState, StopsBetweenChunksWhenASignalHandlerOrAnotherThreadCancels) {
  const std::vector<float> expected = model.Logits(text);
  const Guarded<float> logits(expected.size(), Edge::kStart);
  // Whenever the request arrives, the result must be right. Returns the tokens taken.
  const auto evaluate = [&](const std::function<void()>& on_other_thread) {
    const std::array sequences = {Start({}), Start({})};
    const std::array<weft_llm_request, 2> requests = {
        {{sequences[0].get(), text.size(), text.data(), weft_llm_output_all, logits.data()},
         {sequences[1].get(), 1, other.data()}}};
    std::thread thread(on_other_thread);
    const weft_status status = weft_llm_evaluate(model.get(), 2, requests.data());
    thread.join();
    ThrowIfFailed(weft_llm_resume(model.get()));

    const size_t taken = InfoOf(sequences[0]).length;
    const bool whole = taken == text.size();
    EXPECT_EQ(status, whole ? weft_status_success : weft_status_cancelled);
    EXPECT_TRUE(whole || taken % 48 == 0);
    EXPECT_TRUE(Holds(sequences[0], text.first(taken)));
    EXPECT_TRUE(Holds(sequences[1], other.first(whole ? 1 : 0)));
    EXPECT_TRUE(
        SameBits({logits.data(), taken * kVocabulary}, {expected.data(), taken * kVocabulary}));
    return taken;
  };
  evaluate([&] { weft_llm_cancel(model.get()); });
  // 128 KiB is a whole number of pages, and lies in the logits of token 468: the tenth chunk.
  const Tripwire tripwire(model.get(), logits.data() + (128 << 10) / sizeof(float));
  EXPECT_EQ(evaluate([] {}), 480);
}

INSTANTIATE_TEST_SUITE_P(
    , AnyState,
    testing::Values(Kind{"Recurrent", [] { return RandomRwkv(RwkvVersion::k4).WriteBin(); }},
                    Kind{"FullCache", [] { return WriteLongLlama(0); }},
                    Kind{"Window128", [] { return WriteLongLlama(128); }},
                    Kind{"Window1", [] { return WriteLongLlama(1); }},
                    Kind{"MixedWindows",
                         [] {
                           return WithLongContext(
                               RandomDecoder(Family::kGemma3)
                                   .WriteFolder(
                                       R"("sliding_window": 70, "sliding_window_pattern": 2,)"));
                         }}),
    [](const testing::TestParamInfo<Kind>& kind) { return kind.param.name; });

TEST(Rewind, IsFreeWhereTheCacheStillHasTheState) {
  const Tokens text = RandomTokens(513, kVocabulary);
  for (const size_t window : {0, 128}) {
    const TestModel model(WriteLongLlama(window));
    const OwnedSequence sequence = model.NewSequence();
    model.Append(sequence, text, weft_llm_output_none);
    EXPECT_TRUE(RewindsForFree(model, sequence, text.size() - 64));
    EXPECT_EQ(RewindsForFree(model, sequence, 200), window == 0);
  }
}

TEST(Rewind, IsFreeAtTheFirstAndTheLatestCheckpoints) {
  const Tokens text = RandomTokens(200, kVocabulary);
  for (const std::string& path : {RandomRwkv(RwkvVersion::k7).WriteBin(), WriteLongLlama(20)}) {
    const TestModel model(path);
    const OwnedSequence sequence = model.NewSequence();
    for (size_t turn = 0; turn < 6; ++turn) {
      ASSERT_EQ(weft_llm_checkpoint_sequence(sequence.get()), weft_status_success);
      model.Append(sequence, text, weft_llm_output_none);
    }
    for (const size_t length : {0, 200, 600, 800, 1000}) {
      EXPECT_TRUE(RewindsForFree(model, sequence, length)) << length;
    }
    EXPECT_FALSE(RewindsForFree(model, sequence, 400));
    Rewind(model, sequence, 610);
    EXPECT_TRUE(RewindsForFree(model, sequence, 200));
  }
}

TEST(Sequence, ThatHasFailedOrIsForeignCannotGoBackOrBeSaved) {
  RandomLlama llama;
  llama.weights.tensors["model.embed_tokens.weight"].values[0] = std::nanf("");
  const TestModel model(llama.WriteFolder());
  const OwnedSequence failed = model.NewSequence();
  ASSERT_EQ(Guard([&] { model.Append(failed, Tokens{1, 0}); }), weft_status_not_finite);
  for (const weft_status status :
       {Guard([&] { Clone(failed); }), Guard([&] { Rewind(model, failed, 1); }),
        Guard([&] { Save(model, failed); }), weft_llm_checkpoint_sequence(failed.get())}) {
    EXPECT_EQ(status, weft_status_invalid_state);
  }
  const OwnedSequence foreign = TestModel(llama.WriteFolder()).NewSequence();
  EXPECT_TRUE(FailedWith(Guard([&] { Rewind(model, foreign, 0); }), weft_status_invalid_parameter,
                         "another model"));
  EXPECT_TRUE(FailedWith(Guard([&] { Save(model, foreign); }), weft_status_invalid_parameter,
                         "another model"));
}

}  // namespace
}  // namespace weft::test
