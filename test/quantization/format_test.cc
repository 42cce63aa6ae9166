#include "src/quantization/format.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "src/base/error.h"
#include "src/files/model_file.h"
#include "test/files/paths.h"

namespace weft {
namespace {

using Bytes = std::vector<uint8_t>;
using Floats = std::vector<float>;
using testing::Each;
using testing::HasSubstr;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Encoded data always lies at an odd address here.
bool TryEncode(const Format& format, const Floats& values, Bytes& encoded) {
  encoded.assign(1 + format.Bytes(values.size()), 0);
  const bool fits =
      format.encode(values.data(), values.size(), reinterpret_cast<std::byte*>(encoded.data() + 1));
  encoded.erase(encoded.begin());
  return fits;
}

bool Fits(const Format& format, const Floats& values) {
  Bytes encoded;
  return TryEncode(format, values, encoded);
}

Bytes Encode(const Format& format, const Floats& values) {
  Bytes encoded;
  EXPECT_TRUE(TryEncode(format, values, encoded)) << format.name;
  return encoded;
}

Floats Decode(const Format& format, Bytes encoded) {
  Floats values(encoded.size() / format.block_bytes * format.block_values);
  encoded.insert(encoded.begin(), 0);
  format.decode(reinterpret_cast<std::byte*>(encoded.data() + 1), values.size(), values.data());
  return values;
}

Floats RoundTrip(const Format& format, const Floats& values) {
  return Decode(format, Encode(format, values));
}

double RmsError(const Format& format, const Floats& values) {
  const Floats decoded = RoundTrip(format, values);
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i) sum += std::pow(double{decoded[i]} - values[i], 2);
  return std::sqrt(sum / static_cast<double>(values.size()));
}

// Unlike the standard distributions, these give the same values with every standard library.
Floats Sample(bool heavy_tailed, double scale) {
  std::mt19937 random(1);
  const auto uniform = [&] { return (static_cast<double>(random()) + 0.5) / 0x1p32; };
  Floats values(size_t{1} << 16);
  for (float& value : values) {
    // Polar methods for the normal distribution and for Student's with three degrees of freedom.
    const double u = uniform();
    const double radius =
        std::sqrt(heavy_tailed ? 3 * (std::pow(u, -2.0 / 3) - 1) : -2 * std::log(u));
    value = static_cast<float>(scale * radius * std::cos(2 * std::numbers::pi * uniform()));
  }
  return values;
}

// Element e of a block, straight from GGUF's definition of the layouts.
double ReferenceValue(weft_datatype datatype, const uint8_t* block, size_t e) {
  const auto field = [&](size_t byte, size_t width, size_t index) {
    return static_cast<double>(block[byte] >> (width * index) & ((1 << width) - 1));
  };
  const auto half = [&](size_t byte) {
    const int exponent = block[byte + 1] >> 2 & 31;
    const int mantissa = block[byte] + 256 * (block[byte + 1] & 3) + (exponent > 0 ? 1024 : 0);
    return (block[byte + 1] < 128 ? 1 : -1) * std::ldexp(mantissa, std::max(exponent, 1) - 25);
  };
  const auto nibble = [&](size_t start) { return field(start + e % 16, 4, e / 16); };
  const auto fifth_bit = [&](size_t start) { return 16 * field(start + e / 8, 1, e % 8); };
  const size_t g = e / 32;
  const size_t l = e % 32;
  const size_t s = e / 16;
  const auto two_bits = [&](size_t start) { return field(start + g / 4 * 32 + l, 2, g % 4); };
  const auto table_code = [&](size_t start) {
    return static_cast<size_t>(field(start + 16 * g + l % 16, 4, l / 16));
  };
  constexpr std::array kIq4 = {-127, -104, -83, -65, -49, -35, -22, -10,
                               1,    13,   25,  38,  53,  69,  89,  113};
  constexpr std::array kFp4 = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  switch (datatype) {
    case weft_datatype_q4_0:
      return half(0) * (nibble(2) - 8);
    case weft_datatype_q4_1:
      return half(0) * nibble(4) + half(2);
    case weft_datatype_q5_0:
      return half(0) * (nibble(6) + fifth_bit(2) - 16);
    case weft_datatype_q5_1:
      return half(0) * (nibble(8) + fifth_bit(4)) + half(2);
    case weft_datatype_q8_0:
      return half(0) * static_cast<int8_t>(block[2 + e]);
    case weft_datatype_q2_k:
      return half(80) * field(s, 4, 0) * two_bits(16) - half(82) * field(s, 4, 1);
    case weft_datatype_q3_k:
      return half(108) * (field(96 + s % 8, 4, s / 8) + 16 * field(104 + s % 4, 2, s / 4) - 32) *
             (two_bits(32) + 4 * field(l, 1, g) - 4);
    case weft_datatype_iq4_nl:
      return half(0) * kIq4[table_code(2)];
    case weft_datatype_iq4_xs:
      return half(0) * (field(4 + g / 2, 4, g % 2) + 16 * field(2 + g / 4, 2, g % 4) - 32) *
             kIq4[table_code(8)];
    case weft_datatype_mxfp4:
      return std::ldexp(kFp4[table_code(1) % 8], block[0] - 127) * (table_code(1) < 8 ? 1 : -1);
    case weft_datatype_q4_k:
    case weft_datatype_q5_k: {
      const double a = g < 4 ? field(4 + g, 6, 0) : field(8 + g, 4, 0) + 16 * field(g, 2, 3);
      const double b = g < 4 ? field(8 + g, 6, 0) : field(8 + g, 4, 1) + 16 * field(4 + g, 2, 3);
      const double code = datatype == weft_datatype_q4_k
                              ? field(16 + g / 2 * 32 + l, 4, g % 2)
                              : field(48 + g / 2 * 32 + l, 4, g % 2) + 16 * field(16 + l, 1, g);
      return half(0) * a * code - half(2) * b;
    }
    case weft_datatype_q6_k:
      return half(208) * static_cast<int8_t>(block[192 + e / 16]) *
             (field(g / 4 * 64 + g % 2 * 32 + l, 4, g % 4 / 2) + 16 * two_bits(128) - 32);
    default:
      return kNan;
  }
}

class BlockFormatTest : public testing::TestWithParam<const char*> {
 protected:
  static const Format& format() { return GetFormat(GetParam()); }
  // The others' scales are f16.
  static bool has_wide_scale() { return format().datatype == weft_datatype_mxfp4; }
};

INSTANTIATE_TEST_SUITE_P(, BlockFormatTest,
                         testing::Values("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k",
                                         "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs", "mxfp4"),
                         [](const auto& test) { return test.param; });

TEST_P(BlockFormatTest, DecodesRandomBytesAsTheLayoutSays) {
  std::mt19937 random(2);
  Bytes block(format().block_bytes);
  for (int trial = 0; trial < 200; ++trial) {
    for (uint8_t& byte : block) byte = random();
    for (const size_t top : {size_t{1}, size_t{3}, block.size() - 3, block.size() - 1})
      block[top] &= 0xfb;  // Finite.
    const Floats values = Decode(format(), block);
    for (size_t e = 0; e < values.size(); ++e) {
      ASSERT_EQ(values[e], static_cast<float>(ReferenceValue(format().datatype, block.data(), e)));
    }
  }
}

TEST_P(BlockFormatTest, ZerosAndTinyValuesBecomeZeros) {
  for (const float value : {0.0F, -0.0F, 1e-38F, -1e-38F, 1e-44F, 1e-30F}) {
    if (has_wide_scale() && std::abs(value) > 1e-40F) continue;
    Floats values(512, value);
    EXPECT_THAT(RoundTrip(format(), values), Each(0.0F)) << value;
    values[5] = -value;
    values[40] = 0;
    EXPECT_THAT(RoundTrip(format(), values), Each(0.0F)) << value;
  }
}

TEST_P(BlockFormatTest, KeepsConstantRows) {
  for (const float value : {1.0F, -3.0F, 1000.0F}) {
    if (has_wide_scale() && value == 1000) continue;  // Its values have two significant bits.
    EXPECT_THAT(RoundTrip(format(), Floats(256, value)),
                Each(testing::FloatNear(value, std::abs(value) / 500)));
  }
}

TEST_P(BlockFormatTest, RefusesOneValueThatItCannotHold) {
  for (const float bad : {kNan, -kNan, kInfinity, -kInfinity, 1e10F, -1e10F, 3e38F, -3e38F}) {
    if (has_wide_scale() && std::abs(bad) == 1e10F) continue;
    for (const size_t place : {0, 31, 300, 511}) {
      Floats values(512, 0.5F);
      values[place] = bad;
      EXPECT_FALSE(Fits(format(), values)) << bad << " at " << place;
    }
  }
}

TEST(EncoderTest, FirstPeakSetsTheScale) {
  Floats values(32);
  values[1] = 8;
  values[2] = -8;
  values[17] = 2.5F;
  Bytes expected(18, 0x88);
  expected[0] = 0x00;  // The scale is -1.
  expected[1] = 0xbc;
  expected[3] = 0x60;
  expected[4] = 0x8f;
  EXPECT_EQ(Encode(GetFormat("q4_0"), values), expected);
}

TEST(EncoderTest, OffsetCodesCountFromTheMinimum) {
  Floats values(32, -2);
  values[0] = 28;
  values[1] = -1;
  values[16] = 0.9F;
  Bytes expected = {0x00, 0x40, 0x00, 0xc0, 0x1f, 0x01};  // The scale is 2 and the minimum -2.
  expected.resize(20);
  EXPECT_EQ(Encode(GetFormat("q4_1"), values), expected);
}

TEST(EncoderTest, ByteCodesRoundHalvesAwayFromZero) {
  Floats values = {-127, 0.5F, -0.5F, 2.5F, std::nextafter(0.5F, 0.0F), 126.5F};
  Floats expected = {-127, 1, -1, 3, 0, 127};
  values.resize(32);
  expected.resize(32);
  EXPECT_EQ(RoundTrip(GetFormat("q8_0"), values), expected);
}

// The bounds are the errors of ggml's reference quantizers on the same values.
TEST(EncoderTest, ScaleSearchIsNoWorseThanGgmls) {
  EXPECT_LE(RmsError(GetFormat("q4_k"), Sample(false, 0.02)), 1.4345e-3);
  EXPECT_LE(RmsError(GetFormat("q4_k"), Sample(true, 0.02)), 3.2474e-3);
  EXPECT_LE(RmsError(GetFormat("q4_k"), Sample(false, 2e-4)), 1.5056e-5);
  EXPECT_LE(RmsError(GetFormat("q6_k"), Sample(false, 0.02)), 3.5713e-4);
  EXPECT_LE(RmsError(GetFormat("q6_k"), Sample(true, 0.02)), 9.0124e-4);
  EXPECT_LE(RmsError(GetFormat("q6_k"), Sample(false, 2e-4)), 1.1589e-5);
}

void ExpectSameWeights(const FileTensor& source, const FileTensor& shipped) {
  const Format& format = GetFormat(shipped.datatype);
  Floats values(source.ElementCount());
  std::memcpy(values.data(), source.data.data(), source.data.size());
  Floats expected(values.size());
  format.decode(shipped.data.data(), expected.size(), expected.data());
  EXPECT_TRUE(RoundTrip(format, values) == expected) << shipped.file->path() << " " << shipped.name;
}

TEST(EncoderTest, ReproducesRwkvCppsQuantizedModels) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  for (const char* model : {"4v0-660K", "5v1-730K", "5v2-730K", "7v0-834K"}) {
    const auto open = [&](const char* type) {
      return ModelFile::Open(TestDataPath(Concat("rwkv/tiny-rwkv-", model, "-", type, ".bin")));
    };
    const ModelFile source = open("FP32");
    for (const char* type : {"Q5_0", "Q5_1"}) {
      const ModelFile shipped = open(type);
      size_t compared = 0;
      for (const FileTensor& tensor : shipped.tensors()) {
        if (tensor.datatype != GetFormat(type).datatype) continue;
        ExpectSameWeights(source.GetTensor(tensor.name), tensor);
        ++compared;
      }
      EXPECT_GE(compared, 28);
    }
  }
}

TEST(FloatFormatTest, RoundsToNearestEvenAndKeepsSubnormals) {
  EXPECT_EQ(Encode(GetFormat("f32"), {-2}), (Bytes{0, 0, 0, 0xc0}));
  EXPECT_EQ(Encode(GetFormat("f16"), {1 + 0x1p-11F, 1 + 0x3p-11F, -0x1p-24F, 65519}),
            (Bytes{0x00, 0x3c, 0x02, 0x3c, 0x01, 0x80, 0xff, 0x7b}));
  EXPECT_EQ(Encode(GetFormat("bf16"), {1 + 0x1p-8F, 1 + 0x3p-8F, 0x1p-133F}),
            (Bytes{0x80, 0x3f, 0x82, 0x3f, 0x01, 0x00}));
}

TEST(FloatFormatTest, EveryFiniteHalfSurvivesARoundTrip) {
  for (const auto& [name, infinity] : {std::pair{"f16", 0x7c00}, std::pair{"bf16", 0x7f80}}) {
    Bytes all;
    for (int bits = 0; bits < 0x10000; ++bits) {
      if ((bits & infinity) == infinity) continue;
      all.insert(all.end(), {static_cast<uint8_t>(bits), static_cast<uint8_t>(bits >> 8)});
    }
    EXPECT_TRUE(Encode(GetFormat(name), Decode(GetFormat(name), all)) == all) << name;
  }
}

TEST(FloatFormatTest, KeepsWhatIsNotFiniteAndRefusesOverflow) {
  for (const char* name : {"f32", "f16", "bf16"}) {
    EXPECT_THAT(RoundTrip(GetFormat(name), {-kInfinity, kNan}),
                testing::ElementsAre(-kInfinity, testing::IsNan()));
  }
  EXPECT_FALSE(Fits(GetFormat("f16"), {1, 65520, 1}));
  EXPECT_FALSE(Fits(GetFormat("bf16"), {1, -std::numeric_limits<float>::max()}));
}

TEST(FormatApiTest, NamesAndBlocks) {
  std::string table;
  for (const Format& format : Formats()) {
    weft_datatype datatype = weft_datatype_invalid;
    size_t values = 0;
    size_t bytes = 0;
    ASSERT_EQ(weft_find_weight_datatype(format.name, &datatype), weft_status_success);
    ASSERT_EQ(weft_get_datatype_block(datatype, &values, &bytes), weft_status_success);
    table += Concat(datatype, " ", values, "/", bytes, ", ");
  }
  EXPECT_EQ(table,
            "f32 1/4, f16 1/2, bf16 1/2, q4_0 32/18, q4_1 32/20, q5_0 32/22, q5_1 32/24, "
            "q8_0 32/34, q2_k 256/84, q3_k 256/110, q4_k 256/144, q5_k 256/176, q6_k 256/210, "
            "iq4_nl 32/18, iq4_xs 256/136, mxfp4 32/17, nuq 256/146, ");
  EXPECT_EQ(GetFormat("Q5_K_M").datatype, weft_datatype_q5_k);
  EXPECT_EQ(GetFormat("Q4_K").datatype, weft_datatype_q4_k);
  EXPECT_STREQ(weft_get_datatype_name(weft_datatype_int32), "int32");
  EXPECT_STREQ(weft_get_datatype_name(weft_datatype_invalid), "invalid");
}

TEST(FormatApiTest, RefusesWhatIsNotAWeightType) {
  weft_datatype datatype = weft_datatype_invalid;
  size_t size = 0;
  EXPECT_EQ(weft_find_weight_datatype("q4", &datatype), weft_status_invalid_parameter);
  EXPECT_THAT(weft_last_error(), HasSubstr("'q4' is not a weight type; those are f32, f16"));
  EXPECT_EQ(weft_find_weight_datatype(nullptr, &datatype), weft_status_invalid_parameter);
  EXPECT_EQ(weft_find_weight_datatype("f32", nullptr), weft_status_invalid_parameter);
  EXPECT_EQ(weft_get_datatype_block(weft_datatype_int32, &size, &size),
            weft_status_invalid_parameter);
  EXPECT_THAT(weft_last_error(), HasSubstr("int32"));
  EXPECT_EQ(weft_get_datatype_block(weft_datatype_fp32, &size, nullptr),
            weft_status_invalid_parameter);
  EXPECT_EQ(size, 0);
  EXPECT_THROW(GetFormat("q4_k").Bytes(576), Error);
  EXPECT_THROW(GetFormat("f32").Bytes(size_t{1} << 62), Error);
}

}  // namespace
}  // namespace weft
