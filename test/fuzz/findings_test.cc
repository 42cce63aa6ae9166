// What fuzzing has found outside the readers. Some of these fail only under the sanitizers.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "test/fuzz/target.h"
#include "weft.hpp"

namespace weft::fuzz {
namespace {

class Findings : public testing::Test {
 protected:
  Findings() { Initialize(); }
};

// The sum of the block's codes is then the one integer that cannot be negated.
TEST_F(Findings, TwoNansInABlockOfActivationsGiveNan) {
  std::vector<float> input(32, 1);
  const Weights weights = PackWeights(weft_datatype_q8_0, 1, input.size(), input.data());
  input[0] = input[2] = NAN;
  const auto op =
      CreateOwned<Operator>(weft_create_fully_connected, weft_datatype_fp32, input.size(), 1,
                            weights.get(), nullptr, -INFINITY, INFINITY, 0U);
  float output = 0;
  ThrowIfFailed(weft_reshape_fully_connected(op.get(), 1, nullptr));
  ThrowIfFailed(weft_setup_fully_connected(op.get(), input.data(), &output));
  ThrowIfFailed(weft_run_operator(op.get(), nullptr));
  EXPECT_TRUE(std::isnan(output));
}

}  // namespace
}  // namespace weft::fuzz
