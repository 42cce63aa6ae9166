#include "src/microkernels/rope.h"

#include <algorithm>

#include "src/quantization/format.h"
#include "test/microkernels/tier_test.h"

namespace weft {
namespace {

using reference::Doubles;

class Rope : public TierTest {
 protected:
  // The inputs are exact in `datatype`. Expects the same bits in place.
  static std::vector<float> Rotate(weft_datatype datatype, bool interleaved,
                                   const std::vector<float>& heads,
                                   const std::vector<float>& table_row) {
    const RopeKernels::Pairings& pairings =
        datatype == weft_datatype_fp16 ? kernels().rope.f16 : kernels().rope.f32;
    const Guarded<std::byte> input = Copy(EncodeMatrix(datatype, heads).bytes);
    const Guarded<std::byte> table = Copy(EncodeMatrix(datatype, table_row).bytes);
    const Guarded<std::byte> output = Blank<std::byte>(input.size());
    for (std::byte* destination : {output.data(), input.data()}) {
      (interleaved ? pairings.interleaved : pairings.split_half)(heads.size() / table_row.size(),
                                                                 table_row.size(), input.data(),
                                                                 table.data(), destination);
    }
    EXPECT_TRUE(std::equal(input.begin(), input.end(), output.begin()));
    return DecodeMatrix(datatype, {output.begin(), output.end()}).values;
  }
};
WEFT_ON_TIERS(Rope, Tiers());

TEST_P(Rope, MatchesTheReference) {
  for (const weft_datatype datatype : {weft_datatype_fp32, weft_datatype_fp16}) {
    for (const bool interleaved : {false, true}) {
      for (const size_t pairs : RowLengths()) {
        const std::vector<float> heads = random.Weights(datatype, 3, 2 * pairs).values;
        const std::vector<float> table = random.Weights(datatype, 1, 2 * pairs).values;
        // Two products below 1 round, then their sum, then perhaps its f16 copy.
        ASSERT_TRUE(AllNear(Rotate(datatype, interleaved, heads, table),
                            reference::Rope(heads, table, interleaved), 2 * kRounding,
                            datatype == weft_datatype_fp16 ? 0x1p-11 : kRounding))
            << GetFormat(datatype).name << (interleaved ? " interleaved" : " split-half");
      }
    }
  }
}

// With a sine of 0 the result is one product, which is exact in f32 and rounds once.
TEST_P(Rope, ReadsEveryFloat16AndRoundsToNearestEven) {
  std::vector<float> heads;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    heads.insert(heads.end(), {static_cast<float>(reference::Float16Value(bits)), 0});
  }
  for (const float cosine : {1.0F, 1.5F, 0x1p-11F}) {
    std::vector<float> table(32, 0);
    std::fill_n(table.begin(), 16, cosine);
    Doubles expected = reference::Rope(heads, table, true);
    for (double& value : expected) value = reference::RoundToFloat16(static_cast<float>(value));
    EXPECT_TRUE(AllNear(Rotate(weft_datatype_fp16, true, heads, table), expected, 0)) << cosine;
  }
}

}  // namespace
}  // namespace weft
