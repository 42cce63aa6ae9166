// Attention's trace gives each stage that weft.h lists, once, and changes no result.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "test/equivalence/runners.h"
#include "test/support/compare.h"

namespace weft {
namespace {

constexpr size_t kTile = WEFT_PAGE_POSITIONS;
constexpr size_t kStages = weft_attention_stage_accumulator + 1;

using Place = std::array<size_t, 4>;  // Slot, position, head and tile.
template <class T>
using Stages = std::map<Place, std::array<std::vector<T>, kStages>>;

// Appends, so that a row that is traced twice has the wrong size.
struct Recorder {
  static void Record(void* context, const weft_attention_trace* trace) {
    auto& self = *static_cast<Recorder*>(context);
    const std::lock_guard lock(self.mutex);
    for (size_t row = 0; row < trace->rows; ++row) {
      const Place place = {trace->slot, trace->first_position + row / self.group,
                           trace->kv_head * self.group + row % self.group, trace->tile};
      const float* data = trace->data + row * trace->stride;
      std::vector<float>& values = self.stages[place][trace->stage];
      values.insert(values.end(), data, data + trace->columns);
    }
  }

  size_t group;
  std::mutex mutex;
  Stages<float> stages;
};

struct Mode {
  const char* name;
  size_t window;
  float soft_cap;
  bool sinks;
  uint32_t flags;
};

// One query head at one position, in f64.
struct Row {
  // The stages of the keys [begin, end), which lie in the next tile.
  std::array<Doubles, kStages> Advance(size_t begin, size_t end) {
    Doubles scores(kTile);
    Doubles logits(kTile, -INFINITY);
    for (size_t j = begin; j < end; ++j) {
      scores[j % kTile] = std::inner_product(query.begin(), query.end(), keys + j * stride, 0.0);
      const double scaled = scores[j % kTile] * params.scale;
      logits[j % kTile] =
          params.soft_cap == 0 ? scaled : params.soft_cap * std::tanh(scaled / params.soft_cap);
    }
    const double maximum = *std::ranges::max_element(logits);
    Doubles probabilities;
    for (const double logit : logits) probabilities.push_back(std::exp(logit - maximum));

    const double new_peak = std::max(peak, maximum);
    for (size_t i = 0; i < accumulator.size(); ++i) {
      accumulator[i] *= std::exp(peak - new_peak);
      for (size_t j = begin; j < end; ++j) {
        accumulator[i] +=
            probabilities[j % kTile] * std::exp(maximum - new_peak) * values[j * stride + i];
      }
    }
    peak = new_peak;
    const double sum = std::reduce(probabilities.begin(), probabilities.end());
    return {scores, {maximum}, probabilities, {sum}, accumulator};
  }

  const weft_attention_params& params;
  reference::Input query;
  const double* keys;
  const double* values;
  double peak;
  size_t stride = params.kv_heads * params.head_size;
  Doubles accumulator = Doubles(params.head_size);
};

Stages<double> ExpectedStages(const weft_attention_params& params, const Mode& mode,
                              const Arrays& inputs) {
  const size_t size = params.head_size;
  Stages<double> stages;
  for (const auto& [sequence, queries, all_keys, all_values] : AttendedSequences(inputs)) {
    const Doubles keys = reference::AsCached(params, all_keys);
    const Doubles values = reference::AsCached(params, all_values);
    for (size_t i = 0; i < sequence.length * params.heads; ++i) {
      const size_t position = sequence.position + i / params.heads;
      const size_t head = i % params.heads;
      const size_t at = head / (params.heads / params.kv_heads) * size;
      Row row = {params,
                 {&queries[i * size], size},
                 &keys[at],
                 &values[at],
                 mode.sinks ? inputs[kSinks].Elements()[head] : -INFINITY};
      const size_t end = mode.flags != 0 ? sequence.position + sequence.length : position + 1;
      const size_t begin = mode.window == 0 ? 0 : end - std::min(end, mode.window);
      for (size_t tile = begin / kTile; tile * kTile < end; ++tile) {
        stages[{sequence.slot, position, head, tile}] =
            row.Advance(std::max(begin, tile * kTile), std::min(end, (tile + 1) * kTile));
      }
    }
  }
  return stages;
}

void ExpectNear(const Stages<float>& traced, const Stages<double>& expected) {
  ASSERT_EQ(traced.size(), expected.size());
  for (const auto& [place, stages] : expected) {
    ASSERT_TRUE(traced.contains(place)) << testing::PrintToString(place);
    for (size_t stage = 0; stage < kStages; ++stage) {
      ASSERT_TRUE(AllNear(traced.at(place)[stage], stages[stage], 2e-5, 2e-6))
          << "stage " << stage << " at " << testing::PrintToString(place);
    }
  }
}

void ExpectTraced(const weft_attention_params& params, const Mode& mode, Random& random,
                  size_t tokens) {
  const Layer plain = AttentionLayer(params, mode.sinks, mode.flags);
  const Arrays inputs = plain.draw(random, tokens);
  const Arrays plain_inputs = Clone(inputs);
  const Arrays outputs = RunOperator(plain, {plain_inputs, {Array(kF32, inputs[kQuery].dims())}});

  Recorder recorder = {params.heads / params.kv_heads};
  weft_attention_params tracing = params;
  tracing.trace = Recorder::Record;
  tracing.trace_context = &recorder;
  const Layer traced = AttentionLayer(tracing, mode.sinks, mode.flags);
  const Arrays used = Clone(inputs);
  EXPECT_TRUE(Identical(RunOperator(traced, {used, {Array(kF32, outputs[0].dims())}}), outputs));
  EXPECT_TRUE(Identical(used, plain_inputs));
  const Stages<float> serial = std::exchange(recorder.stages, {});
  ExpectNear(serial, ExpectedStages(params, mode, inputs));

  // With few tokens, these threads share out the tiles.
  EXPECT_TRUE(
      Identical(GraphRunner(GraphBuilder(traced, inputs), Pool(3)).Invoke(inputs), outputs));
  EXPECT_TRUE(recorder.stages == serial);
}

class AttentionTraceTest : public TierTest, public testing::WithParamInterface<weft_datatype> {};

TEST_P(AttentionTraceTest, GivesEveryStageOnceAndChangesNoBit) {
  const Mode modes[] = {{"causal"},
                        {"sinks and a cap", 0, 2, true},
                        {"a short window", 5},
                        {"a long window and sinks", 100, 0, true},
                        {"unmasked", 0, 0, false, WEFT_FLAG_ATTENTION_UNMASKED}};
  ForEachSeed(2, [&](Random& random) {
    for (const Mode& mode : modes) {
      for (const size_t tokens : {1, 4, 90}) {
        SCOPED_TRACE(testing::Message() << mode.name << ", " << tokens << " tokens");
        ExpectTraced({6, 2, random.Integer(1, 24), 0.25F, mode.soft_cap, mode.window, GetParam()},
                     mode, random, tokens);
      }
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Caches, AttentionTraceTest,
                         testing::Values(kF32, kF16, weft_datatype_int8));

}  // namespace
}  // namespace weft
