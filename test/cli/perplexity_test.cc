// weft perplexity, against sums in f64 over the library's logits.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "test/cli/command.h"
#include "test/files/paths.h"
#include "test/models/random_rwkv.h"
#include "test/models/test_model.h"

namespace weft::test {
namespace {

constexpr size_t kVocabulary = 256;
constexpr std::string_view kText =
    "In the beginning was the quick brown fox, and it jumped over it.";

struct Prediction {
  std::vector<double> log_probabilities;
  int32_t actual;

  auto Best() const {
    return std::ranges::max_element(log_probabilities) - log_probabilities.begin();
  }
};

std::vector<Prediction> Predict(const weft_llm_model_options& options, std::string_view text,
                                size_t context, size_t first) {
  const TestModel model(kBundledPath, options);
  std::vector<Prediction> predictions;
  for (; !text.empty(); text.remove_prefix(std::min(context, text.size()))) {
    const std::vector<int32_t> tokens(text.begin(), text.begin() + std::min(context, text.size()));
    const std::vector<float> logits = model.Logits(tokens);
    for (size_t i = first; i + 1 < tokens.size(); ++i) {
      std::vector<double> row = Widen(std::span(logits).subspan(i * kVocabulary, kVocabulary));
      double total = 0;
      for (const double logit : row) total += std::exp(logit);
      for (double& logit : row) logit -= std::log(total);
      predictions.push_back({row, tokens[i + 1]});
    }
  }
  return predictions;
}

double Figure(const Outcome& outcome, const std::string& name) {
  const std::string key = Concat("\"", name, "\": ");
  return std::stod(outcome.out.substr(outcome.out.find(key)).substr(key.size()));
}

TEST(Perplexity, AndDivergenceFollowTheirDefinitions) {
  const Outcome outcome = Weft(Concat("perplexity --json -c 25 --chunk 7 --quantize q4_0", kBundled,
                                      "--reference ", kBundledPath, " -p '", kText, "'"));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const std::vector<Prediction> reference = Predict(kPrecise, kText, 25, 0);
  const std::vector<Prediction> quantized =
      Predict({.weight_type = weft_datatype_q4_0}, kText, 25, 0);
  double surprise = 0;
  double divergence = 0;
  double agreements = 0;
  for (size_t i = 0; i < reference.size(); ++i) {
    const std::vector<double>& p = reference[i].log_probabilities;
    const std::vector<double>& q = quantized[i].log_probabilities;
    surprise -= q[quantized[i].actual];
    for (size_t token = 0; token < kVocabulary; ++token)
      divergence += std::exp(p[token]) * (p[token] - q[token]);
    agreements += reference[i].Best() == quantized[i].Best() ? 1 : 0;
  }
  const auto count = static_cast<double>(reference.size());
  EXPECT_EQ(Figure(outcome, "tokens"), count);
  EXPECT_NEAR(std::log(Figure(outcome, "perplexity")), surprise / count, 1e-5);
  EXPECT_NEAR(Figure(outcome, "kl_divergence"), divergence / count, 1e-6);
  EXPECT_NEAR(Figure(outcome, "top1_agreement"), agreements / count, 1e-6);
}

TEST(Perplexity, ReportsEachOfSeveralModels) {
  const Outcome outcome = Weft(Concat("perplexity -n 9 -p '", kText, "'", kBundled, kBundled));
  EXPECT_THAT(
      outcome.out,
      testing::MatchesRegex("(model: models/bundled.gguf\ntokens: 8\nperplexity: [0-9.]+\n){2}"));
}

TEST(Perplexity, BeyondAnyNumberIsNullInJson) {
  RandomRwkv confident(RwkvVersion::k7, kVocabulary);
  for (float& weight : confident.weights.tensors["head.weight"].values) weight *= 1e6;
  EXPECT_EQ(Weft("perplexity --json -p abcd -m " + confident.WriteBin()).out,
            "{\"tokens\": 3, \"perplexity\": null}\n");
}

TEST(Perplexity, SavesTheSecondHalvesForLlamaPerplexity) {
  const std::string path = MakeTemporaryFolder() + "/base";
  ASSERT_EQ(
      Weft(Concat("perplexity -c 30 --second-half --save ", path, kBundled, "-p '", kText, "'"))
          .exit_code,
      0);
  struct Row {
    float step;
    float floor;
    uint16_t codes[kVocabulary];
  };
  struct {
    char magic[8];
    int32_t sizes[3];
    int32_t tokens[60];
    Row rows[2 * 14];
  } base{};
  const std::string bytes = ReadFile(path);
  ASSERT_EQ(bytes.size(), sizeof(base));
  std::memcpy(&base, bytes.data(), sizeof(base));
  EXPECT_EQ(std::string(base.magic, 8), "_logits_");
  EXPECT_THAT(base.sizes, testing::ElementsAre(30, kVocabulary, 2));
  EXPECT_TRUE(std::ranges::equal(base.tokens, kText.substr(0, 60)));
  const Row* row = base.rows;
  for (const Prediction& prediction : Predict({}, kText.substr(0, 60), 30, 15)) {
    for (size_t token = 0; token < kVocabulary; ++token) {
      ASSERT_NEAR(std::max(-16.0F, row->floor + row->step * row->codes[token]),
                  std::max(-16.0, prediction.log_probabilities[token]), 2e-4);
    }
    ++row;
  }
}

TEST(Perplexity, NamesWhatItCannotScore) {
  const std::string command = Concat("perplexity", kBundled);
  ExpectOneLine(Weft(command + "-p a"), 1, "the text has 1 tokens, but needs 2");
  ExpectOneLine(Weft(command + "-p abc --second-half"), 1, "but needs 512");
  ExpectOneLine(Weft(command + "-p abc --save unused"), 2, "--second-half");
  const std::string text = WriteTemporaryFile("text", kText);
  ExpectOneLine(Weft(Concat(command, "-c 4 --second-half -f ", text, " --save ", text)), 2,
                "one of the inputs");
}

}  // namespace
}  // namespace weft::test
