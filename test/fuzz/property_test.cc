// Each fuzz target on its seeds, and on a fixed series of their mutations.
#include <gtest/gtest.h>

#include <algorithm>

#include "test/fuzz/target.h"
#include "test/support/random.h"

namespace weft::fuzz {
namespace {

constexpr size_t kMutations = 1000;

void Mutate(std::string& input, Random& random) {
  const size_t place = random.Integer(0, input.size() - 1);
  const size_t length = random.Integer(1, 16);
  switch (random.Integer(0, 7)) {
    case 0:
      input.erase(std::max<size_t>(place, 1), length);
      break;
    case 1:
      input.insert(place, input.substr(random.Integer(0, input.size() - 1), length));
      break;
    case 2:
    case 3:
      input[std::min(input.find_first_of("0123456789", place), input.size() - 1)] =
          static_cast<char>(random.Integer('0', '9'));
      break;
    default:
      input[place] = static_cast<char>(random.Bits());
  }
}

class Property : public testing::TestWithParam<const Target*> {
 protected:
  Property() { Initialize(); }
};

TEST_P(Property, SeedsAreAccepted) {
  const std::vector<std::string> seeds = GetParam()->seeds();
  for (size_t i = 0; i < seeds.size(); ++i) {
    EXPECT_TRUE(GetParam()->run(seeds[i])) << "seed " << i << ": " << weft_last_error();
  }
}

TEST_P(Property, MutationsAreAcceptedOrRefusedCleanly) {
  const std::vector<std::string> seeds = GetParam()->seeds();
  Random random;
  size_t accepted = 0;
  for (size_t i = 0; i < kMutations; ++i) {
    std::string input = seeds[i % seeds.size()];
    for (size_t count = random.Integer(1, 4); count > 0; --count) Mutate(input, random);
    ASSERT_NO_THROW(accepted += GetParam()->run(input) ? 1 : 0) << testing::PrintToString(input);
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kMutations);
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Property, testing::ValuesIn(Targets().begin(), Targets().end()),
                         [](const auto& test) { return test.param->name; });

}  // namespace
}  // namespace weft::fuzz
