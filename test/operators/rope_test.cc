// RoPE's frequencies, and the acceptance cases of XNNPACK's and gpt-oss's operators.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <numbers>
#include <numeric>

#include "test/equivalence/runners.h"
#include "test/support/compare.h"

namespace weft {
namespace {

using Floats = std::vector<float>;

constexpr double kTurn = 2 * std::numbers::pi;
constexpr uint32_t kPairings[] = {0, WEFT_FLAG_ROPE_INTERLEAVED};

struct RopeTest : TierTest {
  Random random;
};

// ---- Frequencies ----

Doubles Frequencies(size_t channels, double base, const weft_rope_scaling* scaling = nullptr) {
  Doubles frequencies(channels / 2);
  Check(weft_compute_rope_frequencies(channels, base, scaling, frequencies.data()));
  return frequencies;
}

Doubles PlainFrequencies(size_t channels, double base) {
  Doubles frequencies(channels / 2);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    frequencies[i] = std::exp(-std::log(base) * static_cast<double>(i) /
                              static_cast<double>(frequencies.size()));
  }
  return frequencies;
}

TEST_F(RopeTest, YarnGivesTheFrequenciesOfGptOss) {
  const weft_rope_scaling scaling = {weft_rope_scaling_yarn_unrounded, 32, 4096, 1, 32};
  const Doubles frequencies = Frequencies(64, 150000, &scaling);
  const std::pair<size_t, double> figures[] = {{0, 1},
                                               {8, 5.0813275e-2},
                                               {9, 3.1705696e-2},
                                               {12, 6.7949595e-3},
                                               {17, 1.2931870e-4},
                                               {18, 3.8308812e-5},
                                               {31, 3.0235114e-7}};
  for (const auto& [pair, figure] : figures) EXPECT_NEAR(frequencies[pair], figure, 5e-8 * figure);
}

// Of heads of 64 at base 150,000.
struct Scaling {
  weft_rope_scaling params;
  double magnitude;
  double (*multiplier)(double pair, double frequency);

  Doubles Expected() const {
    Doubles frequencies = PlainFrequencies(64, 150000);
    for (size_t i = 0; i < 32; ++i)
      frequencies[i] *= multiplier(static_cast<double>(i), frequencies[i]);
    return frequencies;
  }
};

double YarnMultiplier(double pair, double low, double high) {
  const double alpha = std::clamp((pair - low) / (high - low), 0.0, 1.0);
  return 1 - alpha + alpha / 32;
}

double YarnBound(double turns) { return 32 * std::log(4096 / (kTurn * turns)) / std::log(150000); }

constexpr double kYarnMagnitude = 1.34657359;
constexpr Scaling kScalings[] = {
    {{weft_rope_scaling_linear, 4}, 1, [](double, double) { return 0.25; }},
    {{weft_rope_scaling_llama3, 8, 8192, 1, 4},
     1,
     [](double, double f) {
       const double gamma = std::clamp((8192 * f / kTurn - 1) / 3, 0.0, 1.0);
       return gamma + (1 - gamma) / 8;
     }},
    // The bounds are 8.09 and 17.4, rounded outward.
    {{weft_rope_scaling_yarn, 32, 4096, 1, 32},
     kYarnMagnitude,
     [](double pair, double) { return YarnMultiplier(pair, 8, 18); }},
    {{weft_rope_scaling_yarn_unrounded, 32, 4096, 1, 32},
     kYarnMagnitude,
     [](double pair, double) { return YarnMultiplier(pair, YarnBound(32), YarnBound(1)); }},
};

TEST_F(RopeTest, ScalingsFollowTheirFormulas) {
  const auto expect_near = [](const Doubles& actual, const Doubles& expected) {
    for (size_t i = 0; i < 32; ++i) EXPECT_NEAR(actual[i] / expected[i], 1, 1e-13) << "pair " << i;
  };
  expect_near(Frequencies(64, 150000), PlainFrequencies(64, 150000));
  for (const Scaling& scaling : kScalings) {
    SCOPED_TRACE(scaling.params.type);
    expect_near(Frequencies(64, 150000, &scaling.params), scaling.Expected());
  }
}

TEST_F(RopeTest, FrequenciesIgnoreTheRoundingMode) {
  const Doubles nearest = Frequencies(96, 10000);
  std::fesetround(FE_UPWARD);
  const Doubles upward = Frequencies(96, 10000);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(upward, nearest);
}

// ---- From a table ----

// Large real and small imaginary parts, so that no output comes from a cancellation.
Array DrawMostlyReal(Random& random, const Dims& dims, weft_datatype type) {
  Floats values(CountElements(dims));
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_real = i % dims.back() < dims.back() / 2;
    values[i] = is_real ? random.Uniform(1, 10) : random.Uniform(0.01F, 0.1F);
  }
  return Array::Of(dims, values, type);
}

TEST_F(RopeTest, TableFormMeetsXnnpacksRelativeTolerances) {
  for (const auto& [type, tolerance] : {std::pair{kF32, 1e-4}, {kF16, 1e-2}}) {
    const Layer layer = RopeLayer(type, 0);
    for (size_t channels = 2; channels <= 130; channels += 2) {
      const Dims dims = {random.Integer(1, 3), random.Integer(1, 11), random.Integer(1, 7),
                         channels};
      const Arrays inputs = {DrawMostlyReal(random, dims, type),
                             DrawMostlyReal(random, {dims[1], channels}, type)};
      EXPECT_TRUE(AllNear(RunOperator(layer, {inputs, {Array(type, dims)}})[0].Floats(),
                          layer.reference(inputs).outputs[0].values, 0, tolerance));
    }
  }
}

// ---- Computed ----

Array Positions(const std::vector<int32_t>& positions) {
  return Array::List(weft_datatype_int32, positions);
}

Array RotateInPlace(const ComputedRopeOptions& options, const Array& input, int32_t offset) {
  const Array buffer = input.Clone();
  return RunOperator(ComputedRopeLayer(options),
                     {{buffer, Positions({offset})}, {buffer}, Pool(2)})[0];
}

Doubles Reference(ComputedRopeOptions options, const Doubles& frequencies, const Array& input,
                  int32_t offset) {
  options.frequencies = frequencies;
  return ComputedRopeLayer(options).reference({input, Positions({offset})}).outputs[0].values;
}

// Expects each rotated channel within 2e-7 of its pair's length, and the others to be untouched.
void ExpectRotates(const ComputedRopeOptions& options, const Doubles& exact_frequencies,
                   const Array& input, int32_t offset) {
  const Doubles expected = Reference(options, exact_frequencies, input, offset);
  const size_t pairs = exact_frequencies.size();
  const size_t step = options.flags == 0 ? 1 : 2;
  const size_t gap = options.flags == 0 ? pairs : 1;
  Doubles lengths(expected.size());
  for (size_t head = 0; head < expected.size(); head += options.head_size) {
    if (head % options.channels() / options.head_size >= options.heads + options.kv_heads) continue;
    for (size_t at = head; at < head + pairs * step; at += step) {
      lengths[at] = lengths[at + gap] = std::hypot(expected[at], expected[at + gap]);
    }
  }
  EXPECT_TRUE(AllNear(RotateInPlace(options, input, offset).Floats(), expected, lengths, 2e-7))
      << "head size " << options.head_size << ", flags " << options.flags << ", offset " << offset;
}

// Widynski's Squares counter generator, with the key of gpt-oss's tester.
uint32_t Squares(uint64_t counter) {
  constexpr uint64_t kKey = 1019827666124465388;
  const uint64_t y = counter * kKey;
  const uint64_t z = y + kKey;
  uint64_t x = y;
  for (const uint64_t addend : {y, z, y}) x = std::rotr(x * x + addend, 32);
  return (x * x + z) >> 32;
}

Array SquaresArray(const Dims& dims) {
  Array array(kF32, dims);
  for (size_t i = 0; i < array.size(); ++i) {
    array.Elements()[i] = static_cast<float>(static_cast<int32_t>(Squares(i))) * 0x1p-31F;
  }
  return array;
}

TEST_F(RopeTest, SquaresGivesTheNumbersOfGptOss) {
  EXPECT_EQ((Ids{Squares(0), Squares(1), Squares(2), Squares(3)}),
            (Ids{0x61292AB1, 0xBEC679FB, 0x339BA758, 0x8028A7DB}));
  EXPECT_EQ(SquaresArray({4}).Floats(),
            (Floats{0.7590688F, -0.509568F, 0.40318766F, -0.99875927F}));
}

TEST_F(RopeTest, PassesTheFourCasesOfGptOss) {
  for (const auto& [tokens, heads] : {std::pair<size_t, size_t>{1, 1}, {1, 2}, {1, 6}, {2, 6}}) {
    const ComputedRopeOptions options = {
        heads, 0, 64, Frequencies(64, 50000), 1, WEFT_FLAG_ROPE_INTERLEAVED};
    const Array input = SquaresArray({tokens, options.channels()});
    EXPECT_TRUE(AllNear(RotateInPlace(options, input, 7).Floats(),
                        Reference(options, PlainFrequencies(64, 50000), input, 7), 0, 1e-4))
        << tokens << " tokens, " << heads << " heads";
  }
}

TEST_F(RopeTest, AQuarterTurnShowsThePairingAndWhatIsLeftAlone) {
  Floats row(15);
  std::iota(row.begin(), row.end(), 1);
  const auto rotate = [&](uint32_t flags) {
    return RotateInPlace({1, 1, 5, {kTurn / 4, 0}, 2, flags}, Array::Of({1, 15}, row), 1).Floats();
  };
  EXPECT_EQ(rotate(0), (Floats{-6, 4, 2, 8, 5, -16, 14, 12, 18, 10, 11, 12, 13, 14, 15}));
  EXPECT_EQ(rotate(WEFT_FLAG_ROPE_INTERLEAVED),
            (Floats{-4, 2, 6, 8, 5, -14, 12, 16, 18, 10, 11, 12, 13, 14, 15}));
}

TEST_F(RopeTest, RotatesEveryEvenHeadSizeInFullOrInPart) {
  for (const uint32_t flags : kPairings) {
    for (size_t size = 2; size <= 258; size += 2) {
      for (const size_t rotated : {size, 2 * random.Integer(1, size / 2)}) {
        const ComputedRopeOptions options = {
            3, random.Integer(0, 2), size, Frequencies(rotated, 10000), 1, flags};
        ExpectRotates(options, PlainFrequencies(rotated, 10000),
                      RandomArray(random, {2, options.channels()}), 7);
      }
    }
  }
}

TEST_F(RopeTest, InPlaceKeepsEveryBitOfTheValues) {
  const ComputedRopeOptions options = {2, 1, 6, Frequencies(6, 10000), kYarnMagnitude};
  const Floats values = {-0.0F, 1e-42F, INFINITY, std::bit_cast<float>(0x7f800001), NAN, 1};
  const Array input = RandomArray(random, {1, options.channels()});
  std::ranges::copy(values, input.Elements().last(6).begin());
  EXPECT_TRUE(SameBits(RotateInPlace(options, input, 7).Elements().last(6), values));
}

TEST_F(RopeTest, PositionOneHundredThousandIsAsAccurateAsSeven) {
  const Array input = SquaresArray({10, 12 * 64});
  for (const uint32_t flags : kPairings) {
    for (const int32_t offset : {7, 100000}) {
      ExpectRotates({8, 2, 64, Frequencies(64, 50000), 1, flags}, PlainFrequencies(64, 50000),
                    input, offset);
      for (const Scaling& scaling : kScalings) {
        SCOPED_TRACE(scaling.params.type);
        ExpectRotates(
            {8, 2, 64, Frequencies(64, 150000, &scaling.params), scaling.magnitude, flags},
            scaling.Expected(), input, offset);
      }
    }
  }
}

TEST_F(RopeTest, OffsetsMayBeNegativeOrRunPastInt32) {
  const Doubles frequencies = {1, 0.125};
  for (const int32_t offset : {INT32_MIN, -2, INT32_MAX}) {
    ExpectRotates({1, 0, 4, frequencies}, frequencies, RandomArray(random, {4, 4}), offset);
  }
}

TEST_F(RopeTest, BothFormsGiveTheSameBits) {
  const Array positions = Positions({100000, 100001, 100002});
  for (const uint32_t flags : kPairings) {
    for (const size_t size : {2, 22, 64, 130}) {
      const ComputedRopeOptions options = {5,    0, size, Frequencies(size, 50000), kYarnMagnitude,
                                           flags};
      const Array input = RandomArray(random, {3, options.channels()});
      const Array heads = Array::Of({1, 3, 5, size}, input.Floats());
      const Array table = RunOperator(RopeTableLayer(options.frequencies, options.magnitude),
                                      {{positions}, {Array(kF32, {3, size})}})[0];
      RunOperator(RopeLayer(kF32, flags), {{heads, table}, {heads}});
      EXPECT_TRUE(SameBits(RotateInPlace(options, input, 100000).Elements(), heads.Elements()));
    }
  }
}

TEST_F(RopeTest, ARejectedSetupKeepsTheOffset) {
  const ComputedRopeOptions options = {1, 0, 2, {1}};
  const Array input = RandomArray(random, {1, 2});
  OperatorOwner op;
  const Array output = RunOperator(ComputedRopeLayer(options),
                                   {{input, Positions({3})}, {Array(kF32, {1, 2})}}, op)[0];
  EXPECT_TRUE(Rejects(weft_setup_computed_rope(op, 9, nullptr, output.data()), "is null"));
  Check(weft_run_operator(op, nullptr));
  EXPECT_TRUE(Identical(output, RotateInPlace(options, input, 3)));
}

TEST_F(RopeTest, TheNodeTakesOnePositionOrOneForEachToken) {
  const Layer layer = ComputedRopeLayer({1, 0, 2, {1}});
  const GraphRunner runner(GraphBuilder(layer, {Array(kF32, {3, 2}), Positions({0})}));
  const size_t count = 2;
  Check(weft_reshape_external_value(runner.runtime(), 1, 1, &count));
  EXPECT_TRUE(Rejects(weft_reshape_runtime(runner.runtime()), "2 positions do not fit 3 tokens"));
}

}  // namespace
}  // namespace weft
