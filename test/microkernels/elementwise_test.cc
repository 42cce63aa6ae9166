// The elementwise kernels, and those that normalize one row.
#include "src/microkernels/elementwise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <numbers>

#include "src/microkernels/row.h"
#include "test/microkernels/tier_test.h"

namespace weft {
namespace {

using reference::Doubles;

// The error is in units in the last place of the exact result, or of `floor` if that is larger.
struct Accuracy {
  weft_unary_operator function;
  const char* name;
  double ulps;
  double floor;
};

// Terms below the smallest normal float may vanish, and SiLU multiplies them by up to 88.
constexpr double kUnderflow = kSmallestNormal / kRounding;
constexpr Accuracy kAccuracies[] = {
    {weft_unary_negate, "negate", 0, kUnderflow},
    {weft_unary_square, "square", 0.5, kUnderflow},
    {weft_unary_exp, "exp", 1.5, kUnderflow},
    {weft_unary_tanh, "tanh", 3, kUnderflow},
    {weft_unary_sigmoid, "sigmoid", 3, kUnderflow},
    {weft_unary_silu, "silu", 4, 128 * kUnderflow},
    // In the negative tail, exp magnifies the rounding of its argument, so the bound is absolute.
    {weft_unary_gelu_tanh, "gelu_tanh", 4, 0.125},
    {weft_unary_relu, "relu", 0, kUnderflow},
    {weft_unary_relu_squared, "relu_squared", 0.5, kUnderflow},
    {weft_unary_abs, "abs", 0, kUnderflow},
    {weft_unary_square_root, "square_root", 0.5, kUnderflow},
    {weft_unary_reciprocal_square_root, "reciprocal_square_root", 1.5, kUnderflow},
    {weft_unary_log, "log", 1.5, kUnderflow},
    {weft_unary_sine, "sine", 2.5, kUnderflow},
    {weft_unary_cosine, "cosine", 2.5, kUnderflow},
    {weft_unary_gelu, "gelu", 5, 0.125},
    {weft_unary_softplus, "softplus", 3, kUnderflow},
};
static_assert(std::size(kAccuracies) == kUnaryFunctions);

double ErrorInUlps(float actual, double exact, double floor) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(exact)) return std::isnan(actual) ? 0 : kInfinity;
  if (std::isinf(rounded) || std::isnan(actual)) return actual == rounded ? 0 : kInfinity;
  return std::ldexp(std::abs(actual - exact), 23 - std::ilogb(std::max(std::abs(exact), floor)));
}

bool IsSubnormal(float x) {
  const uint32_t magnitude = std::bit_cast<uint32_t>(x) & 0x7fffffff;
  return magnitude > 0 && magnitude < 0x800000;
}

// Floats of every size, many where the functions bend, all those next to exp's limits, and
// multiples of pi / 2. None is subnormal, since operators read those as 0.
std::vector<float> Sweep(Random& random) {
  std::vector<float> sweep = random.Floats(1 << 17, -10, 10);
  for (const float x : random.Floats(1 << 16, -110, 110)) sweep.push_back(x);
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 32749) {
    sweep.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (const double limit : {kSmallestNormal, 0x1p128}) {
    const auto middle = std::bit_cast<uint32_t>(static_cast<float>(std::log(limit)));
    for (uint32_t bits = middle - 100; bits < middle + 100; ++bits) {
      sweep.push_back(std::bit_cast<float>(bits));
    }
  }
  for (const float x : {0.0F, 20.0F, 100.0F, 5e29F, std::numeric_limits<float>::max()}) {
    sweep.insert(sweep.end(), {x, -x});
  }
  for (int turns = 1; turns < 1 << 22; turns += 1 + turns / 2000) {
    sweep.push_back(static_cast<float>(turns * std::numbers::pi / 2));
  }
  sweep.push_back(0x1.f37c8ap+95F);  // Of all floats, the closest to such a multiple.
  std::erase_if(sweep, IsSubnormal);
  return sweep;
}

class Elementwise : public TierTest {
 protected:
  static constexpr size_t kRows = 3;

  static std::vector<float> Apply(weft_unary_operator function, std::vector<float> values) {
    const OutputRows row = {values.data(), 0};
    kernels().elementwise.unary[function](1, values.size(), row, {}, row);
    return values;
  }

  // Runs a kernel on kRows rows, with a different stride for each operand. `b` may be one row.
  static std::vector<float> RunStrided(ElementwiseKernel kernel, const std::vector<float>& a,
                                       const std::vector<float>& b) {
    const size_t columns = a.size() / kRows;
    const Guarded<float> first = Strided(a, columns, columns + 1);
    const Guarded<float> second = Strided(b, columns, columns + 2);
    const Guarded<float> output = Blank(kRows * (columns + 3) - 3);
    kernel(kRows, columns, {first.data(), columns + 1},
           {second.data(), b.size() == columns ? 0 : columns + 2}, {output.data(), columns + 3});
    return Dense(output, columns, columns + 3);
  }
};
WEFT_ON_TIERS(Elementwise, Tiers());

TEST_P(Elementwise, UnaryFunctionsAreAccurate) {
  const std::vector<float> sweep = Sweep(random);
  for (const Accuracy& accuracy : kAccuracies) {
    const std::vector<float> output = Apply(accuracy.function, sweep);
    double worst = 0;
    float worst_input = 0;
    for (size_t i = 0; i < sweep.size(); ++i) {
      const double exact = reference::Unary(accuracy.function, sweep[i]);
      const double error = ErrorInUlps(output[i], exact, accuracy.floor);
      if (error > worst) worst_input = sweep[i];
      worst = std::max(worst, error);
    }
    std::printf("%s: %.2f ulps, at %.9g\n", accuracy.name, worst, worst_input);
    EXPECT_LE(worst, accuracy.ulps) << accuracy.name << " of " << worst_input;
  }
}

TEST_P(Elementwise, UnaryFunctionsReachTheirLimitsAndPassNanOn) {
  const auto expect_limits = [](weft_unary_operator function, double low, double high) {
    EXPECT_TRUE(AllNear(Apply(function, {-kInfinity, kInfinity, kNan, -kNan}),
                        Doubles{low, high, kNan, kNan}, 0))
        << kAccuracies[function].name;
  };
  expect_limits(weft_unary_negate, kInfinity, -kInfinity);
  expect_limits(weft_unary_square, kInfinity, kInfinity);
  expect_limits(weft_unary_tanh, -1, 1);
  expect_limits(weft_unary_sigmoid, 0, 1);
  expect_limits(weft_unary_abs, kInfinity, kInfinity);
  expect_limits(weft_unary_square_root, kNan, kInfinity);
  expect_limits(weft_unary_reciprocal_square_root, kNan, 0);
  expect_limits(weft_unary_log, kNan, kInfinity);
  expect_limits(weft_unary_sine, kNan, kNan);
  expect_limits(weft_unary_cosine, kNan, kNan);
  for (const auto function :
       {weft_unary_exp, weft_unary_silu, weft_unary_gelu_tanh, weft_unary_gelu, weft_unary_softplus,
        weft_unary_relu, weft_unary_relu_squared}) {
    expect_limits(function, 0, kInfinity);
  }
}

TEST_P(Elementwise, UnaryTailsHaveTheBitsOfTheBody) {
  std::vector<float> input = random.Floats(1024, -6, 6);
  for (size_t i = 0; i < input.size(); i += 37) input[i] *= 1e7F;  // Sine takes another path.
  for (const Accuracy& accuracy : kAccuracies) {
    const std::vector<float> all = Apply(accuracy.function, input);
    for (const size_t columns : RowLengths()) {
      const std::vector<float> part = Slice(input, 0, kRows * columns);
      ASSERT_TRUE(SameBits(RunStrided(kernels().elementwise.unary[accuracy.function], part, part),
                           Slice(all, 0, part.size())))
          << accuracy.name;
    }
  }
}

TEST_P(Elementwise, BinaryFunctionsRoundCorrectly) {
  for (size_t index = 0; index <= weft_binary_maximum; ++index) {
    const auto function = static_cast<weft_binary_operator>(index);
    for (const size_t columns : RowLengths()) {
      for (const size_t rows_of_b : {size_t{1}, kRows}) {
        const std::vector<float> a = random.Floats(kRows * columns);
        const std::vector<float> b = random.Floats(rows_of_b * columns);
        std::vector<float> expected(a.size());
        for (size_t i = 0; i < a.size(); ++i) {
          expected[i] = static_cast<float>(reference::Binary(function, a[i], b[i % b.size()]));
        }
        ASSERT_TRUE(SameBits(RunStrided(kernels().elementwise.binary[index], a, b), expected))
            << "function " << index;
      }
    }
  }
}

TEST_P(Elementwise, BinaryFunctionsAreAccurateAndKeepTheSpecialCases) {
  constexpr double kUlps[] = {0.5, 0.5, 0.5, 0.5, 0, 0, 2.5, 1};
  static_assert(std::size(kUlps) == kBinaryFunctions);
  std::vector<float> a;
  std::vector<float> b;
  std::vector<float> specials = {0,           0.5,     1,     2,         2.5, 3,
                                 0x1p24F - 1, 0x1p24F, 3e38F, kInfinity, kNan};
  for (const float x : std::vector(specials)) specials.push_back(-x);
  for (const float x : specials) {
    a.insert(a.end(), specials.size(), x);
    b.insert(b.end(), specials.begin(), specials.end());
  }
  // Bases of every size and next to 1, with powers that take them over the whole range.
  for (size_t i = 0; i < 1 << 16; ++i) {
    a.push_back(std::exp(random.Uniform() * std::exp2(random.Uniform(-20, 6.4F))));
    b.push_back(random.Uniform(-95, 95) / std::log(a.back()));
  }
  std::vector<float> output(a.size());
  for (size_t index = 0; index < kBinaryFunctions; ++index) {
    kernels().elementwise.binary[index](1, a.size(), {a.data(), 0}, {b.data(), 0},
                                        {output.data(), 0});
    for (size_t i = 0; i < a.size(); ++i) {
      const double exact = reference::Binary(static_cast<weft_binary_operator>(index), a[i], b[i]);
      ASSERT_LE(ErrorInUlps(output[i], exact, kUnderflow), kUlps[index])
          << "function " << index << " of " << a[i] << " and " << b[i] << " is " << output[i];
    }
  }
}

TEST_P(Elementwise, SpreadRepeatsEachRowsFirstValue) {
  const Guarded<float> input = Strided({1, 2, 3}, 1, 2);
  for (const size_t columns : RowLengths()) {
    const Guarded<float> output = Blank(kRows * (columns + 1) - 1);
    kernels().elementwise.spread(kRows, columns, {input.data(), 2}, {},
                                 {output.data(), columns + 1});
    std::vector<float> expected;
    for (const float value : {1, 2, 3}) expected.insert(expected.end(), columns, value);
    ASSERT_TRUE(SameBits(Dense(output, columns, columns + 1), expected));
  }
}

TEST_P(Elementwise, ClampBoundsAllButNan) {
  for (const size_t columns : RowLengths()) {
    std::vector<float> values = random.Floats(kRows * columns);
    values[0] = -kInfinity;
    values[columns] = kNan;
    values.back() = kInfinity;
    const Guarded<float> rows = Strided(values, columns, columns + 1);
    const float bounds[] = {-0.25F, 0.5F};
    const OutputRows in_place = {rows.data(), columns + 1};
    kernels().elementwise.clamp(kRows, columns, in_place, {bounds, 0}, in_place);
    for (float& value : values) value = std::clamp(value, -0.25F, 0.5F);
    ASSERT_TRUE(SameBits(Dense(rows, columns, columns + 1), values));
  }
}

class Row : public TierTest {
 protected:
  static constexpr weft_norm kEveryNorm[] = {weft_norm_layer, weft_norm_rms, weft_norm_l2};

  static std::vector<size_t> Lengths() {
    std::vector<size_t> lengths = RowLengths();
    lengths.push_back(4099);
    return lengths;
  }

  // Expects kernel(input, output) to give the same bits in place.
  static std::vector<float> RunBothWays(const std::vector<float>& row, const auto& kernel) {
    const Guarded<float> input = Copy(row);
    const Guarded<float> output = Blank(row.size());
    kernel(input.data(), output.data());
    kernel(input.data(), input.data());
    EXPECT_TRUE(SameBits(input, output));
    return {output.begin(), output.end()};
  }

  static std::vector<float> Norm(weft_norm norm, const std::vector<float>& row, float epsilon,
                                 const std::vector<float>& scale = {},
                                 const std::vector<float>& bias = {}) {
    return RunBothWays(row, [&](const float* input, float* output) {
      kernels().row.norm[norm](1, row.size(), epsilon, input,
                               scale.empty() ? nullptr : Copy(scale).data(),
                               bias.empty() ? nullptr : Copy(bias).data(), output);
    });
  }

  static std::vector<float> Softmax(const std::vector<float>& row) {
    return RunBothWays(row, [&](const float* input, float* output) {
      kernels().row.softmax(row.size(), input, output);
    });
  }
};
WEFT_ON_TIERS(Row, Tiers());

TEST_P(Row, NormsMatchTheReference) {
  for (const weft_norm norm : kEveryNorm) {
    for (const size_t count : Lengths()) {
      for (const int options : {0, 1, 2, 3}) {
        const std::vector<float> row = random.Floats(count, -2, 3);
        const std::vector<float> scale = random.Floats(options & 1 ? count : 0);
        const std::vector<float> bias = random.Floats(options & 2 ? count : 0);
        // The absolute part covers the rounding of the mean, and cancellation against the bias.
        ASSERT_TRUE(AllNear(Norm(norm, row, 0.25F, scale, bias),
                            reference::Norm(norm, row, 0.25, scale, bias), 4 * kRounding,
                            4 * kRounding))
            << "norm " << norm << ", options " << options;
      }
    }
  }
}

TEST_P(Row, EpsilonBoundsTheNormsOfSmallRows) {
  for (const weft_norm norm : kEveryNorm) {
    for (const float size : {0.0F, 1e-25F, 1e-7F}) {
      const std::vector<float> row = random.Floats(19, -size, size);
      const Doubles expected = reference::Norm(norm, row, 1e-5F);
      EXPECT_TRUE(AllNear(Norm(norm, row, 1e-5F), expected, kRounding * size / std::sqrt(1e-5),
                          4 * kRounding))
          << "norm " << norm << ", size " << size;
    }
  }
}

// The mean of squares less the square of the mean would keep no digit here.
TEST_P(Row, LayerNormSurvivesALargeMean) {
  const std::vector<float> row = random.Floats(771, 9998, 10002);
  EXPECT_TRUE(AllNear(Norm(weft_norm_layer, row, 1e-5F),
                      reference::Norm(weft_norm_layer, row, 1e-5F), 4 * kRounding * 10000));
}

TEST_P(Row, SoftmaxMatchesTheReference) {
  for (const size_t count : Lengths()) {
    for (const float centre : {0.0F, -1e4F, 1e4F}) {
      const std::vector<float> row = random.Floats(count, centre - 4, centre + 4);
      // Up to 4 roundings' worth from subtracting the maximum; the rest from exp and the sum.
      ASSERT_TRUE(AllNear(Softmax(row), reference::Softmax(row), 0, 12 * kRounding)) << centre;
    }
  }
}

TEST_P(Row, SoftmaxFindsThePeakAnywhere) {
  constexpr size_t kCount = 83;
  for (size_t peak = 0; peak < kCount; ++peak) {
    for (const float rest : {-kInfinity, -3e38F, 0.0F}) {
      std::vector<float> row(kCount, rest);
      row[peak] = 3e38F;
      Doubles expected(kCount, 0);
      expected[peak] = 1;
      ASSERT_TRUE(AllNear(Softmax(row), expected, 0));
    }
  }
}

TEST_P(Row, OneNanReachesTheWholeRow) {
  constexpr size_t kCount = 83;
  for (size_t index = 0; index < kCount; ++index) {
    std::vector<float> row = random.Floats(kCount);
    row[index] = kNan;
    const Doubles expected(kCount, kNan);
    ASSERT_TRUE(AllNear(Softmax(row), expected, 0));
    for (const weft_norm norm : kEveryNorm) ASSERT_TRUE(AllNear(Norm(norm, row, 1), expected, 0));
  }
}

}  // namespace
}  // namespace weft
