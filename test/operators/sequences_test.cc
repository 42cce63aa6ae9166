// Chunks and neighbours change no bits, and state is touched only where it should be.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <string>

#include "test/equivalence/runners.h"
#include "test/support/compare.h"

namespace weft {
namespace {

std::vector<size_t> CasesOf(const std::set<std::string>& nodes) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < Cases().size(); ++i) {
    if (nodes.contains(Cases()[i].node)) indices.push_back(i);
  }
  return indices;
}

// Decoding, a few tokens, and about a page.
size_t DrawChunk(Random& random, size_t left) {
  const size_t sizes[] = {1, 1, random.Integer(2, 4), 7, 64, random.Integer(5, 100)};
  return std::min(left, sizes[random.Bits() % std::size(sizes)]);
}

// The output of a stateful layer, which has the shape of its first input of tokens.
Array Step(const Layer& layer, const Arrays& inputs, size_t threads = 1) {
  return RunOperator(layer,
                     {inputs, {Array(kF32, inputs[kFirstTokenInput].dims())}, Pool(threads)})[0];
}

// The inputs of `chunk` alone, whose tokens start at `row` of the batch. The state is shared.
Arrays ChunkOf(const Layer& layer, Arrays batch, const weft_sequence& chunk, size_t row) {
  const size_t tokens = batch[kFirstTokenInput].rows();
  batch[kSequenceList] = SequenceArray({chunk});
  for (size_t i = kFirstTokenInput; i < batch.size(); ++i) {
    const bool per_token = batch[i].dims().size() == 2 && batch[i].rows() == tokens &&
                           std::ranges::count(layer.parameters, i) == 0;
    if (per_token) batch[i] = batch[i].Slice(row, chunk.length);
  }
  return batch;
}

class StatefulTest : public TierTest, public testing::WithParamInterface<size_t> {};

TEST_P(StatefulTest, EachSequenceAloneInChunksEqualsTheBatch) {
  ForEachSeed(8, [](Random& random) {
    const Layer layer = Cases()[GetParam()].make(random);
    const Arrays batch = layer.draw(random, random.Integer(2, 250));
    const Arrays chunked = Clone(batch);
    const Array whole = Step(layer, batch);
    size_t row = 0;
    for (const weft_sequence& sequence : batch[kSequenceList].Elements<weft_sequence>()) {
      for (uint32_t done = 0; done < sequence.length;) {
        const uint32_t left = sequence.length - done;
        const auto length = layer.causal ? static_cast<uint32_t>(DrawChunk(random, left)) : left;
        const Arrays chunk =
            ChunkOf(layer, chunked, {sequence.slot, sequence.position + done, length}, row);
        ASSERT_TRUE(Identical(Step(layer, chunk, random.Integer(1, 3)), whole.Slice(row, length)))
            << length << " tokens from position " << sequence.position + done;
        done += length;
        row += length;
      }
    }
    EXPECT_TRUE(Identical(chunked[kStateTable], batch[kStateTable]));
  });
}

TEST_P(StatefulTest, RejectedSequencesChangeNothing) {
  Random random;
  const Layer layer = Cases()[GetParam()].make(random);
  Arrays inputs = layer.draw(random, 10);
  const std::span drawn = inputs[kSequenceList].Elements<weft_sequence>();
  const weft_sequence good = *std::ranges::max_element(drawn, {}, &weft_sequence::length);
  const uint32_t rest = 10 - good.length;
  const auto slots = static_cast<uint32_t>(inputs[kStateTable].dims()[0]);
  uint32_t unused = 0;
  while (std::ranges::count(drawn, unused, &weft_sequence::slot) > 0) ++unused;

  const std::pair<std::vector<weft_sequence>, const char*> mistakes[] = {
      {{good, {slots, 0, rest}}, "is outside the 5 slots"},
      {{good, {good.slot, 0, rest}}, "two sequences have the slot"},
      {{good, {unused, 0, rest + 1}}, "add up to 11"},
      {{good, {unused, 0, UINT32_MAX}, {unused, 0, rest + 1}}, "add up to 4294967306"},
      {{{good.slot, good.position, 0}, {unused, 0, 10}}, "is null"},
  };
  for (const auto& [sequences, cause] : mistakes) {
    inputs[kSequenceList] = SequenceArray(sequences);
    const Arrays before = Clone(inputs);
    GraphRunner runner(GraphBuilder(layer, inputs));
    const Array output = runner.Setup(inputs)[0];
    EXPECT_TRUE(Rejects(weft_invoke_runtime(runner.runtime()), cause));
    EXPECT_TRUE(Identical(inputs, before));
    EXPECT_TRUE(Identical(output, Array(kF32, output.dims())));
  }
}

INSTANTIATE_TEST_SUITE_P(All, StatefulTest,
                         testing::ValuesIn(CasesOf({"token_shift", "causal_convolution",
                                                    "linear_scan", "wkv4", "wkv6", "wkv7",
                                                    "attention"})),
                         CaseName);

class RowwiseTest : public TierTest, public testing::WithParamInterface<size_t> {};

TEST_P(RowwiseTest, RowsDoNotDependOnTheirNeighbours) {
  constexpr size_t kRows = 290;
  ForEachSeed(2, [](Random& random) {
    const Layer layer = Cases()[GetParam()].make(random);
    const Arrays batch = layer.draw(random, kRows);
    GraphRunner runner(GraphBuilder(layer, batch));
    const Array whole = runner.Invoke(batch)[0];
    for (size_t row = 0, count = 0; row < kRows; row += count) {
      count = DrawChunk(random, kRows - row);
      Arrays chunk = batch;
      chunk[0] = batch[0].Slice(row, count);
      runner.Reshape(chunk);
      ASSERT_TRUE(Identical(runner.Invoke(chunk)[0], whole.Slice(row, count))) << "row " << row;
    }
  });
}

INSTANTIATE_TEST_SUITE_P(
    All, RowwiseTest,
    testing::ValuesIn(CasesOf({"fully_connected", "unary", "norm", "softmax", "top_k"})), CaseName);

// One sequence in slot 0, with a cache of its own.
struct Decoder {
  Array Attend(uint32_t position, const Array& query, const Array& key, const Array& value,
               size_t threads = 1) const {
    const Array sequences = SequenceArray({{0, position, static_cast<uint32_t>(query.rows())}});
    return Step(AttentionLayer(params, false, flags), {sequences, pages, query, key, value, sinks},
                threads);
  }

  weft_attention_params params;
  Array sinks;
  uint32_t flags = 0;
  Array pages = FreshPages(params, 1, 20);
};

class AttentionTest : public TierTest, public testing::WithParamInterface<weft_datatype> {
 protected:
  static weft_attention_params Params(size_t head_size, size_t window = 0) {
    return {.heads = 1,
            .kv_heads = 1,
            .head_size = head_size,
            .scale = 1,
            .window = window,
            .cache_type = GetParam()};
  }

  // Relative, for answers that are exact but for the rounding of an int8 cache's scales.
  static double Tolerance() { return GetParam() == weft_datatype_int8 ? 2e-7 : 0; }

  Random random_source;
};

TEST_P(AttentionTest, AWindowHoldsItsOwnPosition) {
  const Array zeros = Array::Of({129, 1}, std::vector<float>(129));
  const Array values = zeros.Clone();
  std::iota(values.Elements().begin(), values.Elements().end(), 0);
  EXPECT_NEAR(Decoder{Params(1, 128)}.Attend(0, zeros, zeros, values).Floats()[128], 64.5,
              64.5 * Tolerance());
}

TEST_P(AttentionTest, ASinkOnlyAddsToTheDenominator) {
  const Array zero = Array::Of({1, 1}, {0});
  const Decoder decoder = {Params(1), Array::Of({1}, {0})};
  EXPECT_NEAR(decoder.Attend(0, zero, zero, Array::Of({1, 1}, {1})).Floats()[0], 0.5, Tolerance());
}

TEST_P(AttentionTest, UnmaskedQueriesSeeEarlierCallsAndLaterTokens) {
  const Decoder decoder = {.params = Params(1), .flags = WEFT_FLAG_ATTENTION_UNMASKED};
  const auto attend = [&](uint32_t position, float value) {
    const Array zeros = Array::Of({64, 1}, std::vector<float>(64));
    const Array values = zeros.Clone();
    values.Elements().back() = value;
    return decoder.Attend(position, zeros, zeros, values).Floats();
  };
  EXPECT_TRUE(AllNear(attend(0, 64), Doubles(64, 1), Tolerance()));
  EXPECT_TRUE(AllNear(attend(64, 32), Doubles(64, 0.75), Tolerance()));
}

TEST_P(AttentionTest, ScoresNearTenThousandStayAccurate) {
  for (const float sign : {1.0F, -1.0F}) {
    const Decoder decoder = {Params(4, 20)};  // Most tiles are fully masked for most queries.
    const Array query = RandomArray(random_source, {200, 4}, sign * 49.99F, sign * 50);
    const auto heads = [&](float low, float high) {
      return Array::Of({200, 4}, reference::AvoidCacheTies(decoder.params,
                                                           random_source.Floats(800, low, high)));
    };
    const Array key = heads(49.9F, 50);
    const Array value = heads(-1, 1);
    EXPECT_TRUE(AllNear(
        decoder.Attend(0, query, key, value).Floats(),
        reference::Attention(decoder.params, query.Elements(), key.Elements(), value.Elements()),
        1e-2));
  }
}

TEST_P(AttentionTest, ASlotThatWentNanCanBeReused) {
  const Decoder reused = {Params(9)};
  const Array nan(kF32, {150, 9});
  EXPECT_TRUE(std::isnan(reused.Attend(0, nan, nan, nan).Floats()[0]));
  const Array x = RandomArray(random_source, {70, 9});
  EXPECT_TRUE(Identical(reused.Attend(0, x, x, x), Decoder{Params(9)}.Attend(0, x, x, x)));
}

TEST_P(AttentionTest, RewindingEqualsAFreshRun) {
  const Decoder rewound = {Params(8, 128)};
  const Array first = RandomArray(random_source, {1000, 8});
  rewound.Attend(0, first, first, first);
  const Array second = RandomArray(random_source, {500, 8});
  std::ranges::copy(first.Slice(0, 400).Bytes(), second.Bytes().begin());
  const Array tail = second.Slice(400, 100);
  EXPECT_TRUE(Identical(rewound.Attend(400, tail, tail, tail),
                        Decoder{Params(8, 128)}.Attend(0, second, second, second).Slice(400, 100)));
}

// With too few heads for the threads, tasks share out the tiles of keys.
TEST_P(AttentionTest, DecodingALongContextOnManyThreadsEqualsPrefill) {
  constexpr uint32_t kTokens = 1200;
  for (const size_t window : {0, 700}) {
    Decoder decoder = {Params(33, window), RandomArray(random_source, {4})};
    decoder.params.heads = 4;
    const Array query = RandomArray(random_source, {kTokens, 4 * decoder.params.head_size});
    const Array x = RandomArray(random_source, {kTokens, 33});
    const Array prefill = decoder.Attend(0, query, x, x);
    for (const size_t threads : {2, 3, 8}) {
      for (const auto& [position, count] :
           {std::pair<uint32_t, size_t>{1199, 1}, {1150, 4}, {1152, 1}}) {
        const Array part = x.Slice(position, count);
        EXPECT_TRUE(
            Identical(decoder.Attend(position, query.Slice(position, count), part, part, threads),
                      prefill.Slice(position, count)));
      }
    }
  }
}

TEST_P(AttentionTest, OnlyTheF16CacheLosesHugeKeysAndValues) {
  const Array one = Array::Of({2, 1}, {1, 1});
  const Array huge = Array::Of({2, 1}, {-1e5F, 1});
  const float from_key = Decoder{Params(1)}.Attend(0, one, huge, one).Floats()[1];
  const float from_value = Decoder{Params(1)}.Attend(0, one, one, huge).Floats()[1];
  const Doubles expected = GetParam() == kF16 ? Doubles{NAN, NAN} : Doubles{1, -49999.5};
  EXPECT_TRUE(AllNear(std::vector{from_key, from_value}, expected, 0, Tolerance()));
}

TEST_P(AttentionTest, PositionsPastTheTableAreRejected) {
  const Array x = RandomArray(random_source, {2, 4});
  for (const uint32_t position : {20U * WEFT_PAGE_POSITIONS - 1, UINT32_MAX}) {
    const Arrays inputs = {
        SequenceArray({{0, position, 2}}), FreshPages(Params(4), 1, 20), x, x, x, {}};
    GraphRunner runner(GraphBuilder(AttentionLayer(Params(4), false), inputs));
    const Arrays outputs = runner.Setup(inputs);
    EXPECT_TRUE(Rejects(weft_invoke_runtime(runner.runtime()), "the table has 20 per slot"));
  }
}

INSTANTIATE_TEST_SUITE_P(Caches, AttentionTest, testing::Values(kF32, kF16, weft_datatype_int8));

using RecurrenceTest = TierTest;

TEST_F(RecurrenceTest, FourThousandTokensInOneCall) {
  Random random;
  for (const Layer& layer : {Wkv4Layer(0), Wkv6Layer(8, 0), Wkv7Layer(8, 0)}) {
    const Arrays inputs = layer.draw(random, 4096);
    const Expected expected = layer.reference(inputs);
    EXPECT_TRUE(AllNear(Step(layer, inputs, 2).Floats(), expected.outputs[0].values,
                        layer.tolerance, layer.tolerance));
  }
}

TEST_F(RecurrenceTest, Wkv4StartsFromItsInitialStateWithHugeKeys) {
  const Array state = Array::Of({3}, {0, 0, -1e30F});
  const Arrays inputs = {SequenceArray({{0, 0, 3}}),
                         Array::Table({1}, {state}),
                         Array::Of({3, 1}, {-500, 500, -500}),
                         Array::Of({3, 1}, {1, 2, 3}),
                         Array::Of({1}, {-1}),
                         Array::Of({1}, {0.5})};
  EXPECT_EQ(Step(Wkv4Layer(0), inputs).Floats(), (std::vector<float>{1, 2, 2}));
}

}  // namespace
}  // namespace weft
