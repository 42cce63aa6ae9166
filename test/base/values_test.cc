// 16-bit floats, sizes, shapes and errors.
#include <gtest/gtest.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <functional>
#include <numeric>
#include <thread>

#include "src/base/arithmetic.h"
#include "src/base/error.h"
#include "src/base/float16.h"
#include "src/base/float_mode.h"
#include "src/base/shape.h"
#include "test/support/reference.h"

namespace weft {
namespace {

// All NaNs count as one.
uint32_t BitsOf(float value) {
  return std::isnan(value) ? UINT32_MAX : std::bit_cast<uint32_t>(value);
}

// Every sign, exponent and upper fraction, with the lower bits at and around each type's ties.
std::vector<float> FloatsAroundTies() {
  std::vector<float> floats;
  for (uint64_t upper = 0; upper <= UINT32_MAX; upper += 0x1000) {
    for (const uint32_t lower : {0, 1, 0xfff}) {
      floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(upper | lower)));
    }
  }
  return floats;
}

// Expects convert(input) to have the bits of exact(input), also in the mode least like the default.
void ExpectSameInAnyMode(const auto& inputs, const auto& convert, const auto& exact) {
  std::vector<uint32_t> expected(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    expected[i] = BitsOf(static_cast<float>(exact(inputs[i])));
  }
  const uint32_t usual = FloatControl::Get();
  std::fesetround(FE_TOWARDZERO);
  const uint32_t unusual = FloatControl::Get() | FloatControl::kFlushSubnormals;
  std::fesetround(FE_TONEAREST);
  for (const uint32_t mode : {usual, unusual}) {
    FloatControl::Set(mode);
    size_t i = 0;
    while (i < inputs.size() && BitsOf(convert(inputs[i])) == expected[i]) ++i;
    FloatControl::Set(usual);
    EXPECT_EQ(i, inputs.size()) << "wrong for " << inputs[i] << " in mode " << mode;
  }
}

TEST(Float16, WidensEveryValue) {
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  ExpectSameInAnyMode(
      patterns, [](uint16_t bits) { return ToFloat(Float16{bits}); }, reference::Float16Value);
  ExpectSameInAnyMode(
      patterns, [](uint16_t bits) { return ToFloat(BFloat16{bits}); }, reference::BFloat16Value);
}

TEST(Float16, RoundsToNearestEven) {
  const std::vector<float> floats = FloatsAroundTies();
  ExpectSameInAnyMode(
      floats, [](float x) { return ToFloat(ToFloat16(x)); },
      [](float x) { return reference::RoundToFloat16(x); });
  ExpectSameInAnyMode(
      floats, [](float x) { return ToFloat(ToBFloat16(x)); }, reference::RoundToBFloat16);
}

TEST(Float16, HasTheStandardsLandmarks) {
  EXPECT_EQ(ToFloat16(1).bits, 0x3c00);
  EXPECT_EQ(ToFloat16(-65519).bits, 0xfbff);
  EXPECT_EQ(ToFloat16(65520).bits, 0x7c00);
  EXPECT_EQ(ToFloat16(0x1p-24F).bits, 1);
  EXPECT_EQ(ToFloat16(0x1p-25F).bits, 0);
  EXPECT_EQ(ToBFloat16(3.14159265F).bits, 0x4049);
}

void ExpectError(const std::function<void()>& action, weft_status status, const char* message) {
  EXPECT_EQ(Guard(action), status);
  EXPECT_STREQ(weft_last_error(), message);
}

TEST(Arithmetic, RoundsUpWithoutWrapping) {
  EXPECT_EQ(DivideRoundUp(0, 4), 0U);
  EXPECT_EQ(DivideRoundUp(8, 4), 2U);
  EXPECT_EQ(DivideRoundUp(SIZE_MAX, 2), size_t{1} << 63);
  EXPECT_EQ(RoundUp(9, 4), 12U);
}

TEST(Arithmetic, RefusesProductsBeyondAnyMemory) {
  EXPECT_EQ(CheckedProduct(kMaxSize / 2, 2), kMaxSize);
  EXPECT_EQ(CheckedProduct(SIZE_MAX, 0), 0U);
  EXPECT_THROW(CheckedProduct(kMaxSize + 1, 1), Error);
  ExpectError([] { CheckedProduct(size_t{1} << 32, size_t{1} << 32); },
              weft_status_invalid_parameter, "the size 4294967296 x 4294967296 is too large");
}

TEST(Shape, IsAMatrixOfItsLastAxisAndTheRest) {
  const Shape shape = {2, 3, 5};
  EXPECT_EQ(shape.rank(), 3U);
  EXPECT_EQ(shape[0], 2U);
  EXPECT_EQ(shape.FromEnd(1), 3U);
  EXPECT_EQ(shape.FromEnd(3), 1U);
  EXPECT_EQ(shape.rows(), 6U);
  EXPECT_EQ(shape.channels(), 5U);
  EXPECT_EQ(shape.elements(), 30U);
  EXPECT_EQ(shape.WithChannels(7), Shape({2, 3, 7}));
  EXPECT_NE(shape, Shape({1, 2, 3, 5}));
}

TEST(Shape, MayBeAScalarOrEmpty) {
  EXPECT_EQ(Shape(0, nullptr), Shape());
  EXPECT_EQ(Shape().elements(), 1U);
  EXPECT_EQ(Shape().WithChannels(4), Shape({4}));
  EXPECT_EQ(Shape({3, 0}).rows(), 3U);
  EXPECT_EQ(Shape({3, 0}).elements(), 0U);
  EXPECT_NE(Shape({0}), Shape());
}

TEST(Shape, RefusesWhatItCannotHold) {
  ExpectError(
      [] {
        return Shape({1, 1, 1, 1, 1, 1, 1});
      },
      weft_status_unsupported_parameter, "7 dimensions are over the limit of 6");
  ExpectError([] { return Shape(1, nullptr); }, weft_status_invalid_parameter,
              "the dimensions are null");
  constexpr size_t kLarge = size_t{1} << 32;
  EXPECT_THROW(Shape({kLarge, kLarge}), Error);
  EXPECT_THROW(Shape({0, kLarge, kLarge}), Error);
  EXPECT_THROW(Shape({kLarge, 1}).WithChannels(kLarge), Error);
  EXPECT_THROW(Broadcast({kLarge, 1}, {kLarge}), Error);
}

TEST(Shape, BroadcastsAsNumPyDoes) {
  const Shape cases[][3] = {
      {{8, 1, 6, 1}, {7, 1, 5}, {8, 7, 6, 5}},
      {{5, 4}, {1}, {5, 4}},
      {{2, 3}, {2, 3}, {2, 3}},
      {{2, 3}, {}, {2, 3}},
      {{1, 1}, {3}, {1, 3}},
      {{0, 1}, {1, 3}, {0, 3}},
  };
  for (const auto& [a, b, expected] : cases) {
    EXPECT_EQ(Broadcast(a, b), expected) << Concat(a, b);
    EXPECT_EQ(Broadcast(b, a), expected) << Concat(b, a);
  }
  EXPECT_THROW(Broadcast({0}, {2}), Error);
  ExpectError(
      [] {
        Broadcast({2, 1}, {8, 4, 3});
      },
      weft_status_invalid_parameter, "the shapes [2, 1] and [8, 4, 3] do not broadcast");
}

TEST(Errors, PrintTextNumbersAndShapes) {
  EXPECT_EQ(Concat("a", std::string("b"), -3, " ", SIZE_MAX, " ", Shape()),
            "ab-3 18446744073709551615 []");
  EXPECT_EQ(Concat(0.1F, " ", 1e-40, " ", -INFINITY, " ", NAN, " ", 65504.0),
            "0.1 1e-40 -inf nan 65504");
}

TEST(Errors, BecomeAStatusAndAMessage) {
  ExpectError([] { Fail(weft_status_file_invalid, "100%s of ", 3); }, weft_status_file_invalid,
              "100%s of 3");
  ExpectError([] { Require(false, "no"); }, weft_status_invalid_parameter, "no");
  ExpectError([] { Deref<int>(nullptr, "op"); }, weft_status_invalid_parameter, "op is null");
  ExpectError([] { throw std::bad_alloc(); }, weft_status_out_of_memory, "out of memory");
  ExpectError([] { throw std::range_error("range"); }, weft_status_invalid_state, "range");
  ExpectError([] { throw 1; }, weft_status_invalid_state, "a callback threw an exception");
}

TEST(Errors, GainContextAndKeepTheirStatus) {
  EXPECT_EQ(WithContext([] { return 7; }, "unused"), 7);
  const auto inner = [] { WithContext([] { Fail(weft_status_not_finite, "NaN"); }, "node ", 3); };
  ExpectError([&] { WithContext(inner, "model"); }, weft_status_not_finite, "model: node 3: NaN");
}

TEST(Errors, KeepTheStartOfALongMessage) {
  const std::string message = "cause" + std::string(100000, 'x');
  EXPECT_EQ(Guard([&] { Require(false, message); }), weft_status_invalid_parameter);
  EXPECT_GT(std::string_view(weft_last_error()).size(), 500U);
  EXPECT_TRUE(message.starts_with(weft_last_error()));
}

TEST(Errors, OutlastSuccessesAndOtherThreadsFailures) {
  Guard([] { Require(false, "mine"); });
  std::thread([] {
    EXPECT_STREQ(weft_last_error(), "");
    ExpectError([] { Require(false, "theirs"); }, weft_status_invalid_parameter, "theirs");
  }).join();
  ExpectError([] { Require(true, "unused"); }, weft_status_success, "mine");
}

}  // namespace
}  // namespace weft
