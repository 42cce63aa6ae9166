// Known answers, extreme values, and the packing and conversion of weights.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <numeric>

#include "src/base/float_mode.h"
#include "src/quantization/format.h"
#include "test/equivalence/runners.h"
#include "test/support/compare.h"

namespace weft {
namespace {

using Floats = std::vector<float>;
using Bytes = std::vector<std::byte>;
using NumbersTest = TierTest;
using WeightsTest = TierTest;

Floats Apply(const Layer& layer, const Arrays& inputs, size_t threads = 1) {
  return GraphRunner(GraphBuilder(layer, inputs), Pool(threads)).Invoke(inputs)[0].Floats();
}

float Dot(weft_datatype type, size_t depth, float weight, float activation) {
  const Layer layer = FullyConnectedLayer(type, EncodeMatrix(type, Floats(depth, weight)), depth);
  return Apply(layer, {Array::Of({1, depth}, Floats(depth, activation)), {}})[0];
}

TEST_F(NumbersTest, IntegerProductsDoNotSaturate) {
  EXPECT_EQ(Dot(weft_datatype_q8_0, 32, 127, 127), 516128);
  EXPECT_EQ(Dot(weft_datatype_q8_0, 32, -127, -127), 516128);
}

TEST_F(NumbersTest, BlockSumsAreNotF16) {
  EXPECT_FLOAT_EQ(Dot(weft_datatype_q4_1, 32, 1, 3000), 96000);
  EXPECT_FLOAT_EQ(Dot(weft_datatype_q5_1, 32, 1, 3000), 96000);
}

TEST_F(NumbersTest, TinyAndZeroActivationsGiveTinyAndZeroOutputs) {
  for (const Format& format : Formats()) {
    EXPECT_NEAR(Dot(format.datatype, 256, 1, 1e-37F), 0, 257e-37) << format.name;
    EXPECT_EQ(Dot(format.datatype, 256, 1, 0), 0) << format.name;
  }
}

TEST_F(NumbersTest, ActivationsThatAreNotFiniteShowInTheOutput) {
  for (const Format& format : Formats()) {
    const Layer layer =
        FullyConnectedLayer(format.datatype, EncodeMatrix(format.datatype, Floats(256, 1)), 256);
    for (const float bad : {NAN, INFINITY}) {
      Floats input(256, 1);
      input[37] = bad;
      EXPECT_FALSE(std::isfinite(Apply(layer, {Array::Of({1, 256}, input), {}})[0]))
          << format.name << " " << bad;
    }
  }
}

TEST_F(NumbersTest, ActivationFunctionsReachTheirLimits) {
  const Floats x = {-5e29F, -100, -20, 20, 100, 5e29F};
  const std::pair<weft_unary_operator, Doubles> limits[] = {
      {weft_unary_sigmoid, {0, 0, 0, 1, 1, 1}},
      {weft_unary_tanh, {-1, -1, -1, 1, 1, 1}},
      {weft_unary_silu, {0, 0, 0, 20, 100, x.back()}},
      {weft_unary_gelu_tanh, {0, 0, 0, 20, 100, x.back()}},
  };
  for (const auto& [function, limit] : limits) {
    EXPECT_TRUE(AllNear(Apply(UnaryLayer(function), {Array::Of({6}, x)}), limit, 1e-7)) << function;
  }
}

TEST_F(NumbersTest, SoftmaxTakesHugeAndMaskedInputs) {
  EXPECT_EQ(Apply(SoftmaxLayer(), {Array::Of({4}, {1e30F, -INFINITY, 1e30F, -1e30F})}),
            (Floats{0.5, 0, 0.5, 0}));
}

TEST_F(NumbersTest, FullyConnectedFollowsItsRowCount) {
  Random random;
  const Layer layer =
      FullyConnectedLayer(weft_datatype_q4_0, random.Weights(weft_datatype_q4_0, 600, 64), 64);
  GraphRunner runner(GraphBuilder(layer, layer.draw(random, 1)), Pool(2));
  for (const size_t rows : {1, 10, 1, 513, 0}) {
    const Arrays inputs = layer.draw(random, rows);
    runner.Reshape(inputs);
    const Floats output = runner.Invoke(inputs)[0].Floats();
    EXPECT_TRUE(SameBits(output, Apply(layer, inputs))) << rows;
    EXPECT_TRUE(AllNear(output, layer.reference(inputs).outputs[0].values, layer.tolerance));
  }
}

TEST_F(NumbersTest, RowStridesMayBeHuge) {
  constexpr size_t kStride = size_t{1} << 30;
  constexpr size_t kRows = 6;
  constexpr size_t kSize = 32;
  constexpr size_t kBytes = kRows * kStride * sizeof(float);
  // Address space alone, but for the start of each row: the input, then the output.
  auto* memory =
      static_cast<float*>(mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(memory, MAP_FAILED);
  Random random;
  const Array input = RandomArray(random, {kRows, kSize});
  for (size_t row = 0; row < kRows; ++row) {
    ASSERT_EQ(mprotect(memory + row * kStride, 2 * kSize * sizeof(float), PROT_READ | PROT_WRITE),
              0);
    std::ranges::copy(input.Slice(row, 1).Floats(), memory + row * kStride);
  }
  for (const weft_datatype type : {kF32, weft_datatype_q8_0}) {
    const EncodedMatrix matrix = random.Weights(type, kSize, kSize);
    WeightsOwner weights;
    OperatorOwner op;
    Check(weft_pack_weights(type, type, kSize, kSize, matrix.bytes.data(), 0, nullptr,
                            weights.out()));
    Check(weft_create_fully_connected(kF32, kStride, kStride, weights, nullptr, -INFINITY, INFINITY,
                                      0, op.out()));
    Check(weft_reshape_fully_connected(op, kRows, nullptr));
    Check(weft_setup_fully_connected(op, memory, memory + kSize));
    Check(weft_run_operator(op, nullptr));
    const Floats dense = Apply(FullyConnectedLayer(type, matrix, kSize), {input, {}});
    for (size_t row = 0; row < kRows; ++row) {
      EXPECT_TRUE(SameBits({memory + row * kStride + kSize, kSize}, {&dense[row * kSize], kSize}));
    }
  }
  munmap(memory, kBytes);
}

TEST_F(NumbersTest, SubnormalsAreFlushedAndTheCallersModeIsKept) {
  const Arrays inputs = {Array::Of({20000}, Floats(20000, 1e-30F)), Array::Of({1}, {1e-10F})};
  for (const size_t threads : {1, 2}) {
    GraphRunner runner(GraphBuilder(BinaryLayer(weft_binary_multiply), inputs), Pool(threads));
    const Array output = runner.Setup(inputs)[0];
    std::fesetround(FE_UPWARD);
    feenableexcept(FE_UNDERFLOW);  // Most Arm CPUs have no traps.
    const uint32_t trapping = FloatControl::Get();
    const weft_status status = weft_invoke_runtime(runner.runtime());
    const uint32_t after = FloatControl::Get();
    std::fesetenv(FE_DFL_ENV);
    Check(status);
    EXPECT_EQ(after, trapping);
    EXPECT_TRUE(SameBits(output.Floats(), Floats(20000)));
  }
}

// ---- Weights ----

// A copy at an odd address.
Guarded<std::byte> Misaligned(const Bytes& bytes) {
  Guarded<std::byte> copy(bytes.size() + 1, Edge::kStart);
  std::ranges::copy(bytes, copy.data() + 1);
  return copy;
}

// Reads packed weights back, after their handle and their source are gone.
Floats PackAndRead(weft_datatype from, weft_datatype to, size_t rows, size_t depth,
                   const Bytes& source, uint32_t flags) {
  OperatorOwner op;
  {
    WeightsOwner weights;
    Check(weft_pack_weights(from, to, rows, depth, Misaligned(source).data() + 1, flags, Pool(3),
                            weights.out()));
    Check(weft_create_embedding(kF32, weights, 0, op.out()));
  }
  std::vector<int32_t> indices(rows);
  std::iota(indices.begin(), indices.end(), 0);
  Floats values(rows * depth);
  Check(weft_reshape_embedding(op, rows, nullptr));
  Check(weft_setup_embedding(op, indices.data(), values.data()));
  Check(weft_run_operator(op, nullptr));
  return values;
}

Bytes Convert(weft_datatype from, weft_datatype to, size_t count, const Bytes& input,
              size_t threads = 1) {
  const Guarded<std::byte> output(GetFormat(to).Bytes(count));
  Check(weft_convert_values(from, to, count, Misaligned(input).data() + 1, output.data(),
                            Pool(threads)));
  return {output.begin(), output.end()};
}

TEST_F(WeightsTest, ConvertingAndPackingGoThroughTheDecodedValues) {
  constexpr size_t kRows = 37;
  constexpr size_t kDepth = 256;
  Random random;
  for (const Format& from : Formats()) {
    const EncodedMatrix source = random.Weights(from.datatype, kRows, kDepth);
    for (const Format& to : Formats()) {
      SCOPED_TRACE(testing::Message() << from.name << " to " << to.name);
      const EncodedMatrix expected =
          &from == &to ? source : EncodeMatrix(to.datatype, source.values);
      EXPECT_TRUE(Convert(from.datatype, to.datatype, kRows * kDepth, source.bytes, 3) ==
                  expected.bytes);
      EXPECT_TRUE(AllNear(PackAndRead(from.datatype, to.datatype, kRows, kDepth, source.bytes, 0),
                          reference::Widen(expected.values), 1e-7));
    }
  }
}

TEST_F(WeightsTest, NuqBlocksDoNotCrossRows) {
  constexpr size_t kRows = 37;
  Random random;
  for (const size_t depth : {1, 45, 300, 1100}) {
    const EncodedMatrix source = random.Weights(kF32, kRows, depth);
    Floats expected;
    for (auto row = source.values.begin(); row != source.values.end(); row += depth) {
      const Bytes encoded =
          Convert(kF32, weft_datatype_nuq, depth, EncodeMatrix(kF32, {row, row + depth}).bytes, 2);
      const Floats decoded = DecodeMatrix(weft_datatype_nuq, encoded, depth).values;
      expected.insert(expected.end(), decoded.begin(), decoded.end());
    }
    EXPECT_TRUE(
        SameBits(PackAndRead(kF32, weft_datatype_nuq, kRows, depth, source.bytes, 0), expected));
  }
}

TEST_F(WeightsTest, ATransposedSourceGivesTheSameMatrix) {
  constexpr size_t kRows = 71;
  Random random;
  for (const weft_datatype from : {kF32, kF16, weft_datatype_bf16}) {
    for (const auto& [to, depth] : {std::pair{from, 45}, {kF16, 1}, {weft_datatype_q4_0, 96}}) {
      const EncodedMatrix plain = random.Weights(from, kRows, depth);
      Floats transposed(plain.values.size());
      for (size_t i = 0; i < transposed.size(); ++i)
        transposed[i] = plain.values[i % kRows * depth + i / kRows];
      EXPECT_TRUE(SameBits(PackAndRead(from, to, kRows, depth, EncodeMatrix(from, transposed).bytes,
                                       WEFT_FLAG_TRANSPOSE_WEIGHTS),
                           PackAndRead(from, to, kRows, depth, plain.bytes, 0)));
    }
  }
}

TEST_F(WeightsTest, ConversionsKeepSubnormals) {
  const std::pair<weft_datatype, float> smallest[] = {{kF16, 0x1p-24F},
                                                      {weft_datatype_bf16, 0x1p-133F}};
  for (const auto& [type, value] : smallest) {
    const Bytes wide = EncodeMatrix(kF32, {value}).bytes;
    const Bytes narrow = {std::byte{1}, std::byte{0}};
    EXPECT_EQ(Convert(kF32, type, 1, wide), narrow);
    EXPECT_EQ(Convert(type, kF32, 1, narrow), wide);
  }
}

TEST_F(WeightsTest, ZeroAndTinyRowsQuantizeToZeros) {
  for (const Format& format : Formats()) {
    for (const float value : {0.0F, 1e-38F}) {
      const Bytes row = EncodeMatrix(kF32, Floats(256, value)).bytes;
      EXPECT_TRUE(
          AllNear(PackAndRead(kF32, format.datatype, 1, 256, row, 0), Doubles(256), 2 * value))
          << format.name;
    }
  }
}

}  // namespace
}  // namespace weft
