#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "test/models/random_rwkv.h"
#include "test/models/test_model.h"
#include "test/rwkv/support.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

using testing::internal::CaptureStderr;
using testing::internal::GetCapturedStderr;

void ExpectSameBits(const Outputs& actual, const Outputs& expected) {
  EXPECT_TRUE(SameBits(actual.state, expected.state));
  EXPECT_TRUE(SameBits(actual.logits, expected.logits));
}

Outputs EvaluateOneByOne(const OwnedContext& context, std::span<const int32_t> tokens) {
  Outputs outputs(context);
  float* state = outputs.state.data();
  rwkv_init_state(context.get(), state);
  for (const int32_t token : tokens) {
    EXPECT_TRUE(rwkv_eval(context.get(), token, state, state, outputs.logits.data()));
  }
  return outputs;
}

// rwkv.cpp's three demands: neither chunks, nor skipped logits, nor a clone change a bit.
void ExpectBitIdentity(OwnedContext context, std::span<const int32_t> tokens) {
  const Outputs expected = EvaluateOneByOne(context, tokens);
  for (const size_t chunk : {1, 2, 8, 10}) {
    Outputs chunked(context);
    ASSERT_TRUE(rwkv_eval_sequence_in_chunks(context.get(), AsUnsigned(tokens), tokens.size(),
                                             chunk, nullptr, chunked.state.data(),
                                             chunked.logits.data()));
    ExpectSameBits(chunked, expected);

    // The caller's own chunks, without logits, between two buffers.
    std::vector<float> state(expected.state.size());
    std::vector<float> next(state.size());
    for (size_t i = 0; i < tokens.size(); i += chunk, state.swap(next)) {
      ASSERT_TRUE(rwkv_eval_sequence(context.get(), AsUnsigned(tokens) + i,
                                     std::min(chunk, tokens.size() - i),
                                     i == 0 ? nullptr : state.data(), next.data(), nullptr));
    }
    EXPECT_TRUE(SameBits(state, expected.state));
  }
  const OwnedContext clone(rwkv_clone_context(context.get(), 1));
  context.reset();
  ExpectSameBits(EvaluateOneByOne(clone, tokens), expected);
}

// The reference keeps version 7's matrices as [key][value].
Row InRwkvCppLayout(Row state, size_t head_size) {
  const size_t width = RandomRwkv::kWidth;
  for (size_t layer = 0; layer < state.size(); layer += (2 + head_size) * width) {
    for (size_t head = 0; head < width / head_size; ++head) {
      double* matrix = &state[layer + 2 * width + head * head_size * head_size];
      for (size_t i = 0; i < head_size; ++i) {
        for (size_t j = 0; j < i; ++j)
          std::swap(matrix[i * head_size + j], matrix[j * head_size + i]);
      }
    }
  }
  return state;
}

class EachVersionTest : public testing::TestWithParam<RwkvVersion> {
 protected:
  const RandomRwkv model{GetParam()};
  OwnedContext context = Load(model.WriteBin());
  const std::vector<int32_t> tokens = RandomTokens(23, model.vocabulary);
};

INSTANTIATE_TEST_SUITE_P(, EachVersionTest,
                         testing::Values(RwkvVersion::k4, RwkvVersion::k51, RwkvVersion::k52,
                                         RwkvVersion::k6, RwkvVersion::k7));

TEST_P(EachVersionTest, StateAndLogitsAreThoseOfTheReference) {
  EXPECT_EQ(rwkv_get_n_vocab(context.get()), model.vocabulary);
  EXPECT_EQ(rwkv_get_n_embed(context.get()), RandomRwkv::kWidth);
  EXPECT_EQ(rwkv_get_n_layer(context.get()), RandomRwkv::kLayers);
  RwkvResult expected = ReferenceRwkv(model, tokens);
  if (GetParam() == RwkvVersion::k7) {
    expected.state = InRwkvCppLayout(expected.state, RandomRwkv::kHeadSize);
  }
  const Outputs outputs = Evaluate(context, tokens);
  EXPECT_TRUE(AllNear(outputs.state, expected.state, 1e-4, 1e-4));
  EXPECT_TRUE(AllNear(outputs.logits, std::span(expected.logits).last(model.vocabulary), 1e-4));
}

TEST_P(EachVersionTest, TheInitialStateIsZeroButForTheExponentsOfVersion4) {
  Outputs outputs(context);
  rwkv_init_state(context.get(), outputs.state.data());
  for (size_t i = 0; i < outputs.state.size(); ++i) {
    const bool exponent = GetParam() == RwkvVersion::k4 && i / RandomRwkv::kWidth % 5 == 4;
    ASSERT_EQ(outputs.state[i], exponent ? -1e30F : 0) << i;
  }
}

TEST_P(EachVersionTest, BitsAreIdentical) { ExpectBitIdentity(std::move(context), tokens); }

TEST_P(EachVersionTest, AStateThatIsOnlyReadStaysAsItIs) {
  const Outputs before = Evaluate(context, std::span(tokens).first(tokens.size() - 1));
  Outputs outputs = before;
  ASSERT_TRUE(rwkv_eval(context.get(), tokens.back(), outputs.state.data(), nullptr,
                        outputs.logits.data()));
  EXPECT_TRUE(SameBits(outputs.state, before.state));
  EXPECT_TRUE(SameBits(outputs.logits, Evaluate(context, tokens).logits));
}

TEST_P(EachVersionTest, ARejectedCallAndOneWithoutTokensWriteNothing) {
  const Outputs input = Evaluate(context, tokens);
  Outputs outputs(context);
  rwkv_context* ctx = context.get();
  const auto call = [&](const uint32_t* sequence, size_t length, size_t chunk) {
    const bool succeeded =
        rwkv_eval_sequence_in_chunks(ctx, sequence, length, chunk, input.state.data(),
                                     outputs.state.data(), outputs.logits.data());
    EXPECT_EQ(rwkv_get_last_error(ctx), succeeded ? RWKV_ERROR_NONE : RWKV_ERROR_ARGS);
    EXPECT_EQ(rwkv_get_last_error(ctx), RWKV_ERROR_NONE);
    return succeeded;
  };
  std::vector<uint32_t> sequence(600, 1);
  EXPECT_FALSE(call(sequence.data(), 0, 8));
  EXPECT_FALSE(call(sequence.data(), 8, 0));
  for (const uint32_t token : {static_cast<uint32_t>(model.vocabulary), 0x80000000U, UINT32_MAX}) {
    sequence.back() = token;
    EXPECT_FALSE(call(sequence.data(), sequence.size(), 8));
    EXPECT_FALSE(call(&token, 1, 8));
  }
  for (const size_t length : {size_t{1}, size_t{600}, SIZE_MAX})
    EXPECT_TRUE(call(nullptr, length, 8));
  EXPECT_TRUE(outputs == Outputs(context));
  EXPECT_EQ(rwkv_get_last_error(nullptr), RWKV_ERROR_NONE);
}

// A value channel that is always 0 shows the orientation without a reference.
TEST(StateTest, Version7HasARowForEachValueChannelAtAnyHeadSize) {
  for (const size_t head_size : {1, 3, 6, 16, 96}) {
    constexpr size_t kWidth = RandomRwkv::kWidth;
    RandomRwkv model(RwkvVersion::k7);
    for (size_t layer = 0; layer < RandomRwkv::kLayers; ++layer) {
      model.weights.tensors.at(Concat("blocks.", layer, ".att.r_k")).shape = {kWidth / head_size,
                                                                              head_size};
    }
    // The first layer's last value channel is 0.
    std::vector<float>& value = model.weights.tensors.at("blocks.0.att.value.weight").values;
    std::fill(value.end() - kWidth, value.end(), 0);

    const OwnedContext context = Load(model.WriteBin());
    const std::vector<int32_t> tokens = {3, 5};
    const Outputs outputs = EvaluateOneByOne(context, tokens);
    const auto matrices = std::span(outputs.state).subspan(2 * kWidth, kWidth * head_size);
    for (size_t i = 0; i < matrices.size(); ++i) {
      ASSERT_EQ(matrices[i] == 0, i / head_size == kWidth - 1) << head_size << " " << i;
    }
    ExpectSameBits(Evaluate(context, tokens), outputs);
  }
}

TEST(TinyModelsTest, LogitsAreThoseThatRwkvCppExpects) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  const std::vector<int32_t> prompt = {'"', 'i', 'n'};
  for (const auto& [model, state_floats] :
       {std::pair{"4v0-660K", 2560}, {"5v1-730K", 7680}, {"5v2-730K", 7680}, {"7v0-834K", 50688}}) {
    const Outputs outputs = EvaluateOneByOne(Load(TinyModelPath(model, "FP32")), prompt);
    EXPECT_EQ(outputs.state.size(), state_floats);
    const auto expected = ReadFloats(TestDataPath(Concat("rwkv/expected-logits-", model, ".bin")));
    EXPECT_TRUE(AllNear(outputs.logits, Widen(expected), 1e-5)) << model;
  }
}

TEST(TinyModelsTest, BitsAreIdentical) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  ExpectBitIdentity(Load(TinyModelPath("5v2-730K", "FP32")), RandomTokens(70, 256));
  ExpectBitIdentity(Load(TinyModelPath("6v0-3m", "Q5_1")), RandomTokens(70, 256));
}

class ContextTest : public testing::Test {
 protected:
  const RandomRwkv model{RwkvVersion::k7};
  OwnedContext context = Load(model.WriteBin(), 4);
  const std::vector<int32_t> tokens = RandomTokens(256, model.vocabulary);
  const Outputs expected = Evaluate(context, tokens);
};

TEST_F(ContextTest, ManyTokensInOneCallNeedNoMoreMemoryThanFew) {
  WEFT_SKIP_WITHOUT_PEAK_MEMORY();
  const std::vector<int32_t> many = RandomTokens(4096, model.vocabulary);
  Outputs outputs(context);
  // A single activation for all tokens would take 1.5 MiB.
  EXPECT_LT(PeakGrowthBytes([&] { outputs = Evaluate(context, many); }), 1 << 20);
  ExpectSameBits(outputs, EvaluateOneByOne(context, many));
}

TEST_F(ContextTest, ClonesRunAtTheSameTime) {
  std::vector<std::jthread> threads;
  for (uint32_t count = 0; count < 3; ++count) {
    threads.emplace_back([this, count] {
      ExpectSameBits(Evaluate(OwnedContext(rwkv_clone_context(context.get(), count)), tokens),
                     expected);
    });
  }
}

TEST_F(ContextTest, AForkedChildEvaluatesFreesAndExits) {
  OwnedContext unused(rwkv_clone_context(context.get(), 4));
  ExpectSameBits(EvaluateOneByOne(context, tokens), expected);
  const auto child = [&] {
    std::signal(SIGALRM, SIG_DFL);
    alarm(250);  // Ends a child that hangs.
    const bool same =
        Evaluate(context, tokens) == expected && EvaluateOneByOne(context, tokens) == expected;
    context.reset();
    unused.reset();
    std::_Exit(same ? EXIT_SUCCESS : EXIT_FAILURE);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(EXIT_SUCCESS), "");
  ExpectSameBits(Evaluate(context, tokens), expected);
}

TEST_F(ContextTest, LogitsThatAreNotFiniteFailOnlyThatCall) {
  Outputs outputs = expected;
  outputs.state[0] = NAN;
  float* state = outputs.state.data();
  EXPECT_FALSE(rwkv_eval(context.get(), 1, state, state, outputs.logits.data()));
  EXPECT_EQ(rwkv_get_last_error(context.get()), RWKV_ERROR_MODEL | RWKV_ERROR_DATA);
  EXPECT_TRUE(std::isnan(outputs.logits[0]));
  ExpectSameBits(Evaluate(context, tokens), expected);
}

TEST_F(ContextTest, PrintsOnlyWhenAskedAndPassesThatOnToClones) {
  const auto message = [](rwkv_context* ctx) {
    CaptureStderr();
    EXPECT_FALSE(rwkv_eval(ctx, 70, nullptr, nullptr, nullptr));
    return GetCapturedStderr();
  };
  EXPECT_FALSE(rwkv_get_print_errors(context.get()));
  EXPECT_EQ(message(context.get()), "");
  rwkv_set_print_errors(context.get(), true);
  const OwnedContext clone(rwkv_clone_context(context.get(), 1));
  EXPECT_THAT(message(clone.get()), testing::HasSubstr("token 70"));
  EXPECT_EQ(message(nullptr), "rwkv: the context is null\n");

  // A later success clears the flags.
  EXPECT_TRUE(rwkv_eval(clone.get(), 1, nullptr, nullptr, nullptr));
  EXPECT_EQ(rwkv_get_last_error(clone.get()), RWKV_ERROR_NONE);
  EXPECT_EQ(rwkv_get_last_error(nullptr), RWKV_ERROR_ARGS);
}

TEST(CloneTest, SharesTheWeights) {
  WEFT_SKIP_WITHOUT_PEAK_MEMORY();
  constexpr size_t kVocabulary = 32768;
  const OwnedContext context = Load(RandomRwkv(RwkvVersion::k4, kVocabulary).WriteBin());
  const size_t growth = PeakGrowthBytes([&] {
    Evaluate(OwnedContext(rwkv_clone_context(context.get(), 1)), RandomTokens(1, kVocabulary));
  });
  EXPECT_LT(growth, kVocabulary * RandomRwkv::kWidth * sizeof(float));  // The head alone.
}

}  // namespace
}  // namespace weft::test
