// weft perplexity over more logits than 32 bits can count, or memory may hold.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>

#include "src/base/error.h"
#include "test/cli/command.h"
#include "test/files/paths.h"
#include "test/models/chain_model.h"
#include "test/models/random_rwkv.h"

namespace weft::test {
namespace {

TEST(Perplexity, Takes16384TokensWithAVocabularyOf151936) {
  constexpr size_t kVocabulary = 151936;
  constexpr size_t kLength = 16384;
  // Whatever came before, the logits are the first column of the head.
  RandomRwkv model(RwkvVersion::k4, kVocabulary);
  std::ranges::fill(model.weights.tensors["ln_out.weight"].values, 0);
  std::ranges::fill(model.weights.tensors["ln_out.bias"].values, 0);
  model.weights.tensors["ln_out.bias"].values[0] = 1;
  const auto logit = [&](size_t token) -> double {
    return model.weights.tensors["head.weight"].values[token * RandomRwkv::kWidth];
  };
  std::string vocabulary = ReadFile(WriteWorldBytes());
  for (size_t id = 257; id < kVocabulary; ++id)
    vocabulary += Concat(id, " '", 1000000 + id, "' 7\n");
  double total = 0;
  for (size_t token = 0; token < kVocabulary; ++token) total += std::exp(logit(token));
  std::string text;
  double surprise = 0;
  for (const int32_t letter : RandomTokens(kLength, 26)) {
    if (!text.empty()) surprise += std::log(total) - logit('a' + letter + 1);
    text += static_cast<char>('a' + letter);
  }

  const Outcome outcome =
      Weft(Concat("perplexity -c ", kLength, " -m ", model.WriteBin(), " --tokenizer ",
                  WriteTemporaryFile("world.txt", vocabulary), " -p ", text));
  const std::string start = "tokens: 16383\nperplexity: ";
  ASSERT_TRUE(outcome.out.starts_with(start)) << outcome.out << outcome.err;
  EXPECT_NEAR(std::log(std::stod(outcome.out.substr(start.size()))), surprise / (kLength - 1),
              1e-5);
  rusage usage{};
  ASSERT_EQ(getrusage(RUSAGE_CHILDREN, &usage), 0);
  EXPECT_LT(usage.ru_maxrss * 1024, kLength * kVocabulary * sizeof(float) / 10);
}

}  // namespace
}  // namespace weft::test
