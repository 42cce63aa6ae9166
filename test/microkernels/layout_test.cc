#include "src/microkernels/layout.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "test/microkernels/tier_test.h"

namespace weft {
namespace {

struct Half {
  weft_datatype type;
  double (*value)(uint16_t);
  float (*round)(float);
};
const Half kHalves[] = {{weft_datatype_fp16, reference::Float16Value, reference::RoundToFloat16},
                        {weft_datatype_bf16, reference::BFloat16Value, reference::RoundToBFloat16}};

class Layout : public TierTest {
 protected:
  template <class To, class From>
  static std::vector<To> Convert(weft_datatype from, weft_datatype to,
                                 const std::vector<From>& values) {
    const Guarded<From> input = Copy(values);
    const Guarded<To> output = Blank<To>(values.size());
    kernels().layout.Converter(from, to)(1, values.size(),
                                         {reinterpret_cast<std::byte*>(input.data()), 0},
                                         {reinterpret_cast<std::byte*>(output.data()), 0});
    return {output.begin(), output.end()};
  }
};
WEFT_ON_TIERS(Layout, Tiers());

TEST_P(Layout, EveryHalfSurvivesWideningAndNarrowing) {
  std::vector<uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  for (const Half& half : kHalves) {
    const auto wide = Convert<float>(half.type, weft_datatype_fp32, all);
    const auto narrow = Convert<uint16_t>(weft_datatype_fp32, half.type, wide);
    for (const uint16_t bits : all) {
      if (std::isnan(half.value(bits))) {
        ASSERT_TRUE(std::isnan(wide[bits]) && std::isnan(half.value(narrow[bits]))) << bits;
      } else {
        ASSERT_EQ(wide[bits], static_cast<float>(half.value(bits))) << bits;
        ASSERT_EQ(narrow[bits], bits);
      }
    }
  }
}

// Both types' ties, their neighbours, and NaNs whose payload lies in the bits that are dropped.
TEST_P(Layout, NarrowingRoundsToNearestEven) {
  std::vector<float> values;
  for (uint64_t tie = 0x801000; tie <= UINT32_MAX; tie += 0x1000 * 5) {
    if ((tie & 0x7fffffff) <= 0x800000) continue;
    for (const uint32_t bits : {tie - 1, tie, tie + 1})
      values.push_back(std::bit_cast<float>(bits));
  }
  for (const uint32_t nan : {0x7f800001U, 0xffffffffU}) values.push_back(std::bit_cast<float>(nan));
  for (const Half& half : kHalves) {
    const auto narrow = Convert<uint16_t>(weft_datatype_fp32, half.type, values);
    for (size_t i = 0; i < values.size(); ++i) {
      const double actual = half.value(narrow[i]);
      ASSERT_TRUE(std::isnan(values[i]) ? std::isnan(actual) : actual == half.round(values[i]))
          << values[i] << " became " << actual;
    }
  }
}

TEST_P(Layout, TransposesEverySmallShape) {
  for (const size_t bytes : {1, 2, 4}) {
    for (size_t shape = 0; shape < 35 * 35; ++shape) {
      const size_t rows = 1 + shape / 35;
      const size_t columns = 1 + shape % 35;
      const auto input = Blank<std::byte>(rows * columns * bytes);
      const auto output = Blank<std::byte>(input.size());
      for (std::byte& byte : input) byte = static_cast<std::byte>(random.Bits());
      kernels().layout.Transposer(bytes)(rows, columns, {input.data(), columns * bytes},
                                         {output.data(), rows * bytes});
      size_t wrong = 0;
      for (size_t i = 0; i < input.size(); ++i) {
        const size_t element = i / bytes;
        wrong +=
            input[i] != output[(element % columns * rows + element / columns) * bytes + i % bytes];
      }
      ASSERT_EQ(wrong, 0) << rows << " x " << columns << " x " << bytes;
    }
  }
}

}  // namespace
}  // namespace weft
