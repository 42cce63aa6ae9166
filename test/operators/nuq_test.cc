// SFP8, clustering, streams and distortion. The figures and windows are those of gemma.cpp's tests.
#include "test/support/nuq.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "test/equivalence/api.h"
#include "test/support/compare.h"
#include "test/support/guarded.h"
#include "test/support/reference.h"

namespace weft {
namespace {

using Floats = std::vector<float>;
using Bytes = std::vector<uint8_t>;
using reference::Doubles;

constexpr weft_datatype kBf16 = weft_datatype_bf16;

class NuqTest : public TierTest {};

float KeepBits(float value, uint32_t mask) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & mask);
}

// The normal distribution and the shuffle of libc++, on which the original's figures depend.
class OriginalRandom {
 public:
  Floats Gaussians(size_t count) {
    Floats values;
    while (values.size() < count) {
      const float u = Signed();
      const float v = Signed();
      const float s = u * u + v * v;
      if (s == 0 || s > 1) continue;
      const float f = std::sqrt(-2 * std::log(s) / s);
      values.insert(values.end(), {u * f * 0.3F + 0.001F, v * f * 0.3F + 0.001F});
    }
    return values;
  }

  Floats Shuffled(Floats values) {
    for (size_t i = 0; i + 1 < values.size(); ++i) {
      const size_t range = values.size() - i;
      size_t j = range;
      while (j >= range) j = engine_() & (std::bit_ceil(range) - 1);
      std::swap(values[i], values[i + j]);
    }
    return values;
  }

 private:
  float Signed() { return 2 * (static_cast<float>(engine_()) * 0x1p-32F) - 1; }

  std::mt19937 engine_{123};
};

Floats Tabulate(size_t count, const std::function<float(size_t)>& function) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) values[i] = function(i);
  return values;
}

testing::AssertionResult InWindow(double actual, double low, double factor) {
  if (actual >= low && actual < low * factor) return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual << " is outside [" << low << ", " << low * factor;
}

weft_distortion Measure(const Floats& original, const Floats& decoded) {
  weft_distortion distortion{};
  Check(weft_measure_distortion(original.size(), original.data(), decoded.data(), &distortion));
  return distortion;
}

void ExpectInWindows(const Floats& original, const Floats& decoded, double p_norm, double snr) {
  EXPECT_TRUE(InWindow(Measure(original, decoded).p_norm, p_norm, 1.02));
  EXPECT_TRUE(InWindow(Measure(original, decoded).snr, snr, 1.01));
}

TEST_F(NuqTest, DistortionFollowsItsFormulas) {
  const weft_distortion distortion = Measure({1, -6, 0, 14}, {1, -4, 1, 16});
  EXPECT_DOUBLE_EQ(distortion.p_norm, (std::cbrt(17.0 / 4) + std::pow(129.0 / 4, 1.0 / 6)) / 2);
  EXPECT_DOUBLE_EQ(distortion.snr, std::cbrt(4 * 1 * 8));
  EXPECT_EQ(distortion.max_error, 2);
  EXPECT_EQ(distortion.max_index, 1);
  EXPECT_EQ(distortion.exact_count, 1);
  EXPECT_EQ(Measure({}, {}).p_norm, 0);
}

// ---- SFP8 ----

uint8_t ToSfp8(float value) {
  uint8_t byte = 0;
  Check(weft_encode_sfp8(1, &value, &byte));
  return byte;
}

TEST_F(NuqTest, Sfp8HasTheOriginalsBytes) {
  const Floats inputs = {1,        -1,     1.875,      0.5,      0.3,    -0.1,          0x1p-24, 0,
                         -0x1p-24, 1.0625, 1.0703125F, 1.078125, 1.1875, 0.00732421875, 0x1p-23};
  Bytes bytes(inputs.size());
  Check(weft_encode_sfp8(inputs.size(), inputs.data(), bytes.data()));
  EXPECT_EQ(bytes,
            (Bytes{0x78, 0xf8, 0x7f, 0x70, 0x6a, 0xdd, 0, 0, 0, 0x78, 0x78, 0x79, 0x7a, 0x40, 1}));
  for (int code = 0; code < 256; ++code) {
    const uint8_t byte = code;
    float value = NAN;
    Check(weft_decode_sfp8(1, &byte, &value));
    EXPECT_EQ(value, reference::Sfp8Value(byte));
    EXPECT_EQ(ToSfp8(value), byte == 0x80 ? 0 : byte);
  }
}

TEST_F(NuqTest, Sfp8RoundsSixMantissaBitsToTheNearestEvenCode) {
  for (uint32_t bits = 0x34200000; bits <= 0x3ff00000; bits += 0x8000) {
    const auto value = std::bit_cast<float>(bits);
    const auto rank = [&](int code) {
      return std::pair(std::abs(reference::Sfp8Value(code) - KeepBits(value, ~0x1ffffU)), code % 2);
    };
    int nearest = 1;
    for (int code = 2; code < 128; ++code) nearest = rank(code) < rank(nearest) ? code : nearest;
    ASSERT_EQ(ToSfp8(value), nearest) << value;
    ASSERT_EQ(ToSfp8(-value), nearest | 0x80) << value;
  }
}

// ---- Clustering ----

struct Clustered {
  explicit Clustered(const Floats& values) : indices(values.size()) {
    Check(weft_cluster_nuq(values.size(), Guarded(values).data(), centres.data(), indices.data(),
                           &unused));
    for (const uint8_t index : indices) decoded.push_back(centres.at(index));
  }

  Floats centres = Floats(16, NAN);
  Bytes indices;
  size_t unused = 0;
  Floats decoded;
};

TEST_F(NuqTest, AFlatGroupUsesOneClusterWhateverItsValue) {
  for (const float value : {0.5F, 0.1F, 0.3F, 0.7F, 0.0F, -1e-30F, 3e38F}) {
    const Clustered flat(Floats(256, value));
    Floats centres(16);
    centres.back() = KeepBits(value, ~0xffU);
    EXPECT_EQ(flat.unused, 15);
    EXPECT_EQ(flat.centres, centres);
    EXPECT_EQ(flat.indices, Bytes(256, 15));
  }
  EXPECT_EQ(Clustered({0.0F, -0.0F, 1e-5F, 1.7F, 1e-5F}).indices, (Bytes{13, 13, 14, 15, 14}));
}

TEST_F(NuqTest, PlateausAreExact) {
  const Floats values =
      OriginalRandom().Shuffled(Tabulate(256, [](size_t i) { return (i >> 4) / 16.0F - 0.5F; }));
  const Clustered plateaus(values);
  EXPECT_EQ(plateaus.unused, 0);
  const weft_distortion distortion = Measure(values, plateaus.decoded);
  EXPECT_EQ(distortion.p_norm, 0);
  EXPECT_EQ(distortion.snr, 0);
  EXPECT_EQ(distortion.exact_count, 256);
}

TEST_F(NuqTest, ARampLandsInItsWindows) {
  const Floats values =
      OriginalRandom().Shuffled(Tabulate(256, [](size_t i) { return i / 256.0F - 0.45F; }));
  EXPECT_EQ(Clustered(values).unused, 0);
  ExpectInWindows(values, Clustered(values).decoded, 0.021, 17.6);
}

TEST_F(NuqTest, GaussiansLandInTheirWindows) {
  OriginalRandom random;
  const Floats values = random.Shuffled(random.Gaussians(256));
  EXPECT_EQ(Clustered(values).unused, 0);
  ExpectInWindows(values, Clustered(values).decoded, 0.034, 13.1);
}

// Evenly spaced values tie in every order of the clusters' sizes, so the larger ones come last.
TEST_F(NuqTest, TiesKeepTheEarliestStarts) {
  for (size_t count = 16; count <= 256; ++count) {
    Bytes expected;
    for (size_t k = 0; k < 16; ++k) expected.insert(expected.end(), (count + k) / 16, k);
    ASSERT_EQ(Clustered(Tabulate(count, [](size_t i) { return 3.0F * i - 100; })).indices, expected)
        << count;
  }
}

// Tries every start for every prefix.
double LeastSquaredError(Floats values) {
  std::ranges::sort(values);
  Doubles least(values.size() + 1, INFINITY);
  least[0] = 0;
  for (size_t clusters = 0; clusters < 16; ++clusters) {
    for (size_t end = values.size(); end > 0; --end) {
      double mean = 0;
      double error = 0;
      for (size_t n = 1; n <= end; ++n) {
        const double step = values[end - n] - mean;
        mean += step / n;
        error += step * (values[end - n] - mean);
        least[end] = std::min(least[end], least[end - n] + error);
      }
    }
  }
  return least.back();
}

TEST_F(NuqTest, NoPartitionHasLessError) {
  const std::function<float(float)> shapes[] = {
      [](float u) { return u; },
      [](float u) { return std::tan(1.57F * u); },
      [](float u) { return std::round(12 * u) / 7; },
      [](float u) { return 1000 + u; },
      [](float u) { return std::exp(6 * u) * 1e-20F; },
      [](float u) { return (std::round(5 * u) + u * u / 9) * 1e30F; }};
  ForEachSeed(20, [&](Random& random) {
    for (const auto& shape : shapes) {
      const Floats values =
          Tabulate(random.Bits() % 2 == 0 ? 256 : random.Integer(1, 256),
                   [&](size_t) { return KeepBits(shape(random.Uniform()), ~0xffU); });
      const Clustered clustered(values);
      double error = 0;
      double centre_rounding = 0;
      for (size_t i = 0; i < values.size(); ++i) {
        error += std::pow(double{values[i]} - clustered.decoded[i], 2);
        centre_rounding += std::pow(clustered.decoded[i] * 0x1p-24, 2);
      }
      EXPECT_LE(error, LeastSquaredError(values) * (1 + 1e-9) + centre_rounding);
      EXPECT_TRUE(std::ranges::is_sorted(std::span(clustered.centres).subspan(clustered.unused)));
    }
  });
}

// ---- Streams ----

size_t StreamSize(size_t count) {
  size_t size = 0;
  Check(weft_get_nuq_stream_size(count, &size));
  return size;
}

struct Stream {
  explicit Stream(const Floats& values, size_t threads = 1) : bytes(StreamSize(values.size())) {
    Check(weft_compute_nuq_scale(values.size(), values.data(), &scale));
    Check(weft_encode_nuq(values.size(), Guarded(values).data(), scale, bytes.data(), 0,
                          Pool(threads), &unused));
  }

  Floats Decode(size_t offset, size_t count, weft_datatype type = kF32) const {
    const Guarded<std::byte> output(count * (type == kF32 ? 4 : 2));
    Check(weft_decode_nuq(type, bytes.data(), scale, offset, count, output.data()));
    return DecodeMatrix(type, {output.begin(), output.end()}).values;
  }

  float Dot(size_t offset, const Floats& vector, weft_datatype type) const {
    float dot = NAN;
    Check(weft_dot_nuq(type, bytes.data(), scale, offset, vector.size(),
                       Guarded(EncodeMatrix(type, vector).bytes).data(), &dot));
    return dot;
  }

  Bytes Copy() const { return {bytes.begin(), bytes.end()}; }

  Guarded<uint8_t> bytes;
  float scale = 0;
  size_t unused = 0;
};

double DotInF64(const Floats& a, const Floats& b) {
  return reference::MatrixProduct(reference::Widen(a), b, a.size()).values[0];
}

TEST_F(NuqTest, AStreamLandsInItsWindows) {
  const Floats values = OriginalRandom().Gaussians(1024);
  const Stream stream(values);
  EXPECT_EQ(stream.scale, 1);
  EXPECT_EQ(stream.unused, 0);
  for (const weft_datatype type : {kF32, kBf16}) {
    ExpectInWindows(values, stream.Decode(0, 1024, type), 0.0388, 13.3);
  }
}

TEST_F(NuqTest, EncodingAtAnOffsetReplacesThoseGroupsAlone) {
  const Floats values = OriginalRandom().Gaussians(2560);
  const Stream stream(values);
  Floats expected = stream.Decode(0, 2560);
  std::copy_n(expected.begin(), 512, expected.begin() + 1280);
  Check(weft_encode_nuq(512, values.data(), 1, stream.bytes.data(), 1280, nullptr, nullptr));
  EXPECT_TRUE(SameBits(stream.Decode(1280, 512), std::span(expected).first(512)));
  EXPECT_TRUE(SameBits(stream.Decode(0, 2560), expected));
}

TEST_F(NuqTest, DotProductsLandInTheirWindows) {
  for (const auto& [type, snr] : {std::pair{kF32, 14.9}, {kBf16, 14.5}}) {
    OriginalRandom random;
    const Floats drawn = random.Gaussians(2048);
    const uint32_t mask = type == kF32 ? ~0U : ~0xffffU;
    const Floats vector =
        Tabulate(1024, [&](size_t i) { return KeepBits(drawn[2 * i + 1], mask); });
    const Floats weights = random.Shuffled(Tabulate(1024, [&](size_t i) { return drawn[2 * i]; }));
    const Stream stream(weights);
    EXPECT_EQ(stream.unused, 0);
    // The first window starts within f32's rounding of the figure, so it takes a sum in f64.
    const double exact = DotInF64(weights, vector);
    const double actual = DotInF64(stream.Decode(0, 1024), vector);
    EXPECT_TRUE(InWindow(std::abs(exact - actual), 0.0434, 1.02));
    EXPECT_TRUE(InWindow(1 + std::abs(exact / (exact - actual)), snr, 1.01));
    EXPECT_NEAR(stream.Dot(0, vector, type), actual, 1e-4);
  }
}

TEST_F(NuqTest, AStreamHasTheCurrentLayout) {
  Floats values(256, 0.5);
  values[1] = -1;
  values.insert(values.end(), {1.875, 1, 1});
  Bytes expected(144 + 18);
  std::fill_n(&expected[16], 128, 0xff);
  std::ranges::copy(Bytes{0xf8, 0x70, 0xef}, &expected[14]);
  std::ranges::copy(Bytes{0x78, 0x7f, 0xef, 0x0e}, &expected[144 + 14]);
  EXPECT_EQ(Stream(values).Copy(), expected);
  EXPECT_EQ(Stream(values).unused, 28);
}

TEST_F(NuqTest, KernelsReadAnyBytesOverAnyRange) {
  Random random;
  for (size_t count = 1; count < 900; count += count < 130 ? 1 : 37) {
    const size_t offset = count % 3 * 256;
    Stream stream(Floats(offset + count));
    for (uint8_t& byte : stream.bytes) byte = random.Bits();
    stream.scale = count % 2 == 0 ? 1 : random.Uniform(0.1, 9);
    Floats expected = reference::DecodeNuq(stream.Copy(), offset + count, stream.scale);
    expected.erase(expected.begin(), expected.begin() + offset);
    for (const weft_datatype type : {kF32, kBf16}) {
      ASSERT_TRUE(
          SameBits(stream.Decode(offset, count, type), EncodeMatrix(type, expected).values));
      const Floats vector = EncodeMatrix(type, random.Floats(count)).values;
      const auto dot = reference::MatrixProduct(reference::Widen(vector), expected, count);
      ASSERT_NEAR(stream.Dot(offset, vector, type), dot.values[0], 5e-7 * dot.magnitudes[0]);
    }
  }
}

TEST_F(NuqTest, LargeValuesGetAScaleOnAnyThreads) {
  const Floats values = OriginalRandom().Gaussians(5000);
  const Stream large(Tabulate(5000, [&](size_t i) { return 1024 * values[i]; }), 3);
  EXPECT_EQ(large.scale, 1024);
  EXPECT_EQ(large.Copy(), Stream(values).Copy());
  EXPECT_EQ(Stream({-1.875}).scale, 1);
  EXPECT_EQ(Stream({-1.876}).scale, 2);
  EXPECT_EQ(Stream({0x1.ep127}).Decode(0, 1), Floats{0x1.ep127});
}

TEST_F(NuqTest, RefusesWhatItCannotHoldAndWritesNothing) {
  Floats values(600, 1);
  const Stream stream(values);
  const Bytes before = stream.Copy();
  uint8_t* bytes = stream.bytes.data();
  const auto encode = [&](float scale, size_t offset) {
    return weft_encode_nuq(600, values.data(), scale, bytes, offset, nullptr, nullptr);
  };
  EXPECT_TRUE(Rejects(encode(1, 100), "the offset 100 is not a multiple of 256"));
  for (const float scale : {0.0F, -1.0F, NAN, 1e-40F, 3e38F}) {
    EXPECT_TRUE(Rejects(encode(scale, 0), "the scale"));
  }
  values[599] = -1.876;
  EXPECT_TRUE(Rejects(encode(1, 0), "value 599"));
  EXPECT_TRUE(Rejects(weft_encode_sfp8(1, &values[599], bytes), "limit of 1.875"));
  float result = 0;
  values[599] = 3.4e38;
  EXPECT_TRUE(Rejects(weft_compute_nuq_scale(600, values.data(), &result), "too large"));
  values[599] = NAN;
  EXPECT_TRUE(Rejects(encode(1, 0), "value 599 is not finite"));
  size_t size = 0;
  EXPECT_TRUE(
      Rejects(weft_cluster_nuq(1, &values[599], values.data(), bytes, &size), "not finite"));
  EXPECT_TRUE(Rejects(weft_cluster_nuq(257, values.data(), values.data(), bytes, &size), "257"));
  EXPECT_TRUE(Rejects(weft_get_nuq_stream_size(SIZE_MAX, &size), "too large"));
  EXPECT_TRUE(Rejects(weft_decode_nuq(kF32, nullptr, 1, 0, 1, &result), "null"));
  EXPECT_TRUE(Rejects(weft_dot_nuq(kF16, bytes, 1, 0, 1, values.data(), &result), "f16",
                      weft_status_unsupported_parameter));
  OperatorOwner op;
  EXPECT_TRUE(Rejects(weft_create_nuq_decode(kF32, 0, 1, 0, op.out()), "0 channels"));
  EXPECT_EQ(stream.Copy(), before);
}

// ---- The weight type ----

TEST_F(NuqTest, AWeightBlockIsAScaleAndAGroupOfAStream) {
  const Floats values = {-7.5, 2, 2};
  std::vector<std::byte> expected(2 + 16 + 16);
  for (const auto& [at, byte] :
       {std::pair{0, 0x80}, {1, 0x40}, {16, 0xff}, {17, 0x70}, {18, 0xfe}, {19, 0x0f}}) {
    expected[at] = static_cast<std::byte>(byte);
  }
  EXPECT_EQ(EncodeMatrix(weft_datatype_nuq, values).bytes, expected);
  EXPECT_EQ(EncodeMatrix(weft_datatype_nuq, values).values, values);
  size_t size = 0;
  Check(weft_get_row_size(weft_datatype_nuq, 576, &size));
  EXPECT_EQ(size, 2 * 146 + 18 + 32);
  EXPECT_TRUE(Rejects(weft_get_row_size(weft_datatype_q4_k, 576, &size), "whole number"));
}

// The best 16 levels for a Gaussian leave 0.0975 of its deviation (Max, 1960).
TEST_F(NuqTest, WeightsOfAnySizeAreAsAccurate) {
  const Floats gaussians = OriginalRandom().Gaussians(5000);
  for (const float size : {1e-30F, 0.01F, 1.0F, 700.0F, 1e38F}) {
    const Floats values = Tabulate(5000, [&](size_t i) { return size * gaussians[i]; });
    const Floats decoded = EncodeMatrix(weft_datatype_nuq, values).values;
    double error = 0;
    for (size_t i = 0; i < 5000; ++i) error += std::pow((values[i] - decoded[i]) / size, 2);
    EXPECT_LT(std::sqrt(error / 5000), 0.0975 * 0.3) << size;
  }
  std::array<std::byte, 34> block{};
  for (const float bad : {NAN, INFINITY}) {
    EXPECT_TRUE(
        Rejects(weft_convert_values(kF32, weft_datatype_nuq, 1, &bad, block.data(), nullptr),
                "not finite"));
  }
}

}  // namespace
}  // namespace weft
