#include "src/microkernels/wkv.h"

#include <algorithm>
#include <cmath>

#include "test/microkernels/tier_test.h"

namespace weft {
namespace {

using reference::Doubles;

// The inputs of one head, and its state before them.
struct Head {
  int version;
  size_t channels;
  std::vector<float> receptance, key, value, decay, bonus, probe, removal, state;

  size_t tokens() const { return key.size() / channels; }
};

struct Result {
  std::vector<float> output;
  std::vector<float> state;
};

class Wkv : public TierTest {
 protected:
  static constexpr int kVersions[] = {4, 6, 7};

  Head RandomHead(int version, size_t tokens, size_t channels) {
    const size_t count = tokens * channels;
    Head head = {.version = version,
                 .channels = channels,
                 .key = random.Floats(count),
                 .value = random.Floats(count)};
    if (version != 7) head.bonus = random.Floats(channels);
    if (version == 4) {
      head.decay = random.Floats(channels, -2, -0.01F);
      head.state = random.Floats(3 * channels, 0.5F, 1);
      return head;
    }
    // Vectors no longer than 1 keep the state bounded and the outputs near 1.
    const float unit = 1 / std::sqrt(static_cast<float>(channels));
    head.receptance = random.Floats(count, -unit, unit);
    head.decay = random.Floats(count, 0.3F, 1);
    head.state = random.Floats(channels * channels);
    if (version == 7) {
      head.probe = random.Floats(count, -unit, unit);
      head.removal = random.Floats(count, -unit, unit);
    }
    return head;
  }

  // Each operand has a stride of its own, and those that the version lacks are null.
  static Result RunInChunks(const Head& head, size_t chunk) {
    const size_t channels = head.channels;
    std::vector<Guarded<float>> buffers;
    const auto place = [&](const std::vector<float>& dense) -> InputRows {
      if (dense.empty()) return {};
      const size_t stride = channels + buffers.size();
      buffers.push_back(Strided(dense, channels, stride));
      return {buffers.back().data(), dense.size() == channels ? 0 : stride};
    };
    const Guarded<float> state = Strided(head.state, channels, channels + 8);
    const Guarded<float> output = Blank(head.tokens() * (channels + 9) - 9);
    WkvTask task = {.channels = channels,
                    .receptance = place(head.receptance),
                    .key = place(head.key),
                    .value = place(head.value),
                    .decay = place(head.decay),
                    .probe = place(head.probe),
                    .removal = place(head.removal),
                    .bonus = place(head.bonus).data,
                    .state = {state.data(), channels + 8}};
    const WkvKernels& wkv = kernels().wkv;
    for (size_t first = 0; first < head.tokens(); first += chunk) {
      task.tokens = std::min(chunk, head.tokens() - first);
      task.output = OutputRows{output.data(), channels + 9}.From(first);
      (head.version == 4 ? wkv.version4 : head.version == 6 ? wkv.version6 : wkv.version7)(task);
      for (InputRows* rows :
           {&task.receptance, &task.key, &task.value, &task.decay, &task.probe, &task.removal}) {
        *rows = rows->From(task.tokens);
      }
    }
    return {Dense(output, channels, channels + 9), Dense(state, channels, channels + 8)};
  }

  static void ExpectRight(const Head& head, double tolerance) {
    SCOPED_TRACE(testing::Message() << "version " << head.version << ", size " << head.channels);
    const auto recurrence = head.version == 4   ? reference::Wkv4
                            : head.version == 6 ? reference::Wkv6
                                                : reference::Wkv7;
    Doubles state = reference::Widen(head.state);
    const Doubles output =
        recurrence({head.channels, head.channels, head.receptance, head.key, head.value, head.decay,
                    head.bonus, head.probe, head.removal},
                   state);
    const Result result = RunInChunks(head, head.tokens());
    EXPECT_TRUE(AllNear(result.output, output, tolerance, tolerance));
    EXPECT_TRUE(AllNear(result.state, state, tolerance, tolerance));
  }

  // Values are near 1, and the decay forgets a rounding within a few tokens.
  static constexpr double kTolerance = 16 * kRounding;
};
WEFT_ON_TIERS(Wkv, Tiers());

TEST_P(Wkv, MatchesTheReferenceAtEveryHeadSize) {
  for (const int version : kVersions) {
    for (const size_t channels : RowLengths()) {
      ExpectRight(RandomHead(version, 5, channels), kTolerance);
    }
  }
}

TEST_P(Wkv, DoesNotDriftOverManyTokens) {
  for (const int version : kVersions) ExpectRight(RandomHead(version, 300, 64), kTolerance);
}

TEST_P(Wkv, Version6TakesOneDecayForAllTokens) {
  Head head = RandomHead(6, 9, 70);
  head.decay.resize(head.channels);
  ExpectRight(head, kTolerance);
}

TEST_P(Wkv, Version4StartsEmptyAndTakesKeysBeyondExpsRange) {
  Head head = RandomHead(4, 20, 19);
  head.key = random.Floats(head.key.size(), -200, 200);
  head.state.assign(2 * head.channels, 0);
  head.state.resize(3 * head.channels, -1e30F);
  // Each token rounds exponents of that size, which shifts the weights by as much.
  ExpectRight(head, 4 * 200 * kRounding);
}

TEST_P(Wkv, GivesTheSameBitsInAnyChunks) {
  for (const int version : kVersions) {
    for (const size_t channels : {5, 64, 83}) {
      const Head head = RandomHead(version, 70, channels);
      const Result whole = RunInChunks(head, head.tokens());
      for (const size_t chunk : {1, 7, 64}) {
        const Result chunked = RunInChunks(head, chunk);
        EXPECT_TRUE(SameBits(chunked.output, whole.output)) << version;
        EXPECT_TRUE(SameBits(chunked.state, whole.state)) << version;
      }
    }
  }
}

}  // namespace
}  // namespace weft
