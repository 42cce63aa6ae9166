// Extreme values and sizes, on every tier.

#include <gtest/gtest.h>

#include "test/equivalence/runners.h"
#include "test/models/random_transformer.h"
#include "test/models/sequences.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

using Numbers = TierTest;

TEST_F(Numbers, ExactGeluAndSoftplusReachTheirLimits) {
  const std::vector<float> x = {-5e29F, -100, -20, 20, 100, 5e29F};
  for (const weft_unary_operator function : {weft_unary_gelu, weft_unary_softplus}) {
    const Call call = {{Array::Of({6}, x)}, {Array(kF32, {6})}};
    EXPECT_TRUE(AllNear(RunOperator(UnaryLayer(function), call)[0].Floats(),
                        Doubles{0, 0, 0, 20, 100, x.back()}, 1e-7))
        << function;
  }
}

// Each Array ends at a guard page.
TEST_F(Numbers, BuffersOfOneAndNineElementsNeedNoPadding) {
  Random random;
  for (const size_t size : {1, 9}) {
    const Array x = RandomArray(random, {1, size});
    const Array row = RandomArray(random, {size});
    const std::pair<Layer, Arrays> cases[] = {
        {UnaryLayer(weft_unary_sigmoid), {x}},
        {BinaryLayer(weft_binary_add), {x, row}},
        {SoftmaxLayer(), {x}},
        {NormLayer(weft_norm_rms, 1, true, true), {x, row, row}},
        {FullyConnectedLayer(kF32, random.Weights(kF32, size, size), size), {x, {}}},
    };
    for (const auto& [layer, inputs] : cases) {
      const Arrays outputs = RunOperator(layer, {inputs, {Array(kF32, {1, size})}});
      EXPECT_TRUE(AllNear(outputs[0].Floats(), layer.reference(inputs).outputs[0].values,
                          layer.tolerance, layer.tolerance));
    }
  }
}

TEST_F(Numbers, APromptPastTheWindowTheChunkAndAPageEqualsTokenByToken) {
  const TestModel model(WriteLongLlama(128));
  const std::vector<int32_t> prompt = RandomTokens(600, kTransformerVocabulary);
  ASSERT_GT(prompt.size(), 2 * model.Info().chunk_tokens);
  const OwnedSequence sequence = model.NewSequence();
  std::vector<float> one_by_one;
  for (const int32_t& token : prompt) {
    const std::vector<float> logits = model.Append(sequence, {&token, 1});
    one_by_one.insert(one_by_one.end(), logits.begin(), logits.end());
  }
  EXPECT_TRUE(SameBits(model.Logits(prompt), one_by_one));
}

TEST_F(Numbers, AKeyOrAValueBeyondF16PointsToTheF32Cache) {
  for (const char* projection :
       {"0.self_attn.k_proj", "1.self_attn.k_proj", "0.self_attn.v_proj"}) {
    RandomLlama llama;
    // One channel of one head.
    auto& weights = llama.weights.tensors.at(Concat("model.layers.", projection, ".weight")).values;
    for (float& weight : std::span(weights).first(kTransformerWidth)) weight *= 1e7;
    const std::string path = llama.WriteFolder();
    const std::vector<int32_t> tokens = {1, 2, 3};
    EXPECT_TRUE(FailedWith(Guard([&] { TestModel(path).Logits(tokens, weft_llm_output_last); }),
                           weft_status_not_finite, "f32 cache"))
        << projection;
    EXPECT_NO_THROW(TestModel(path, kPrecise).Logits(tokens));
  }
}

}  // namespace
}  // namespace weft::test
