// A rejected call has the right status, names its cause, and changes nothing.
#include <gtest/gtest.h>

#include <cmath>
#include <thread>

#include "test/equivalence/runners.h"

namespace weft {
namespace {

constexpr weft_status kUnsupported = weft_status_unsupported_parameter;
constexpr weft_status kInvalidState = weft_status_invalid_state;
constexpr weft_datatype kQ4 = weft_datatype_q4_0;
constexpr size_t kHuge = SIZE_MAX / 2;

struct ErrorsTest : TierTest {
  void SetUp() override {
    TierTest::SetUp();
    Check(weft_pack_weights(kF32, kF32, 4, 8, data.data(), 0, nullptr, weights.out()));
  }
  // No rejected call hands anything out.
  void TearDown() override {
    EXPECT_EQ(none, nullptr);
    EXPECT_EQ(no_weights, nullptr);
  }

  std::vector<float> data = std::vector<float>(256, 1);
  std::vector<float> output = std::vector<float>(256);
  WeightsOwner weights;
  weft_operator_t none = nullptr;
  weft_weights_t no_weights = nullptr;
};

TEST_F(ErrorsTest, Library) {
  const weft_allocator incomplete = {};
  EXPECT_TRUE(Rejects(weft_initialize(&incomplete), "lacks a function"));
  weft_datatype type = kF32;
  EXPECT_TRUE(Rejects(weft_find_weight_datatype("int32", &type), "'int32' is not a weight type"));
  EXPECT_TRUE(Rejects(weft_run_operator(nullptr, nullptr), "the operator is null"));
  EXPECT_TRUE(Rejects(weft_retain_weights(nullptr), "null"));
  EXPECT_EQ(weft_delete_operator(nullptr), weft_status_success);
  EXPECT_EQ(weft_release_weights(nullptr), weft_status_success);
}

TEST_F(ErrorsTest, EachThreadHasItsOwnMessage) {
  const weft_status status = weft_create_softmax(kF32, 0, nullptr);
  std::thread([] {
    EXPECT_STREQ(weft_last_error(), "");
    EXPECT_TRUE(Rejects(weft_run_operator(nullptr, nullptr), "the operator is null"));
  }).join();
  EXPECT_TRUE(Rejects(status, "op_out is null"));
}

TEST_F(ErrorsTest, PackingAndConverting) {
  const auto pack = [&](weft_datatype from, weft_datatype to, size_t rows, size_t depth,
                        uint32_t flags = 0) {
    return weft_pack_weights(from, to, rows, depth, data.data(), flags, nullptr, &no_weights);
  };
  const auto convert = [&](weft_datatype to, size_t count) {
    return weft_convert_values(kF32, to, count, data.data(), output.data(), nullptr);
  };
  EXPECT_TRUE(Rejects(pack(weft_datatype_int32, kF32, 1, 32), "int32 is not a weight type"));
  EXPECT_TRUE(Rejects(pack(kF32, kF32, 0, 32), "shape [0, 32]"));
  EXPECT_TRUE(Rejects(pack(kF32, kF32, kHuge, 32), "too large"));
  EXPECT_TRUE(Rejects(pack(kF32, kQ4, 2, 48), "whole number of q4_0 blocks"));
  EXPECT_TRUE(Rejects(pack(kQ4, kF32, 2, 48), "whole number of q4_0 blocks"));
  EXPECT_TRUE(Rejects(pack(kQ4, kQ4, 1, 32, WEFT_FLAG_TRANSPOSE_WEIGHTS), "cannot be transposed"));
  EXPECT_TRUE(Rejects(pack(kF32, kF32, 1, 32, WEFT_FLAG_PRECISE), "flags"));
  EXPECT_TRUE(
      Rejects(weft_pack_weights(kF32, kF32, 1, 1, nullptr, 0, nullptr, &no_weights), "null"));
  EXPECT_TRUE(Rejects(convert(weft_datatype_q4_k, 576), "whole number of q4_k blocks"));
  EXPECT_TRUE(Rejects(weft_convert_values(kF32, kF16, 1, nullptr, output.data(), nullptr), "null"));
  EXPECT_EQ(weft_convert_values(kF32, kQ4, 0, nullptr, nullptr, nullptr), weft_status_success);

  data[40] = NAN;
  EXPECT_TRUE(Rejects(pack(kF32, kQ4, 2, 32), "not finite"));
  EXPECT_TRUE(Rejects(convert(kQ4, 64), "not finite"));
  EXPECT_EQ(convert(kF16, 64), weft_status_success);
  data[40] = 1e5;
  EXPECT_TRUE(Rejects(pack(kF32, kF16, 2, 32), "too large for f16"));
  EXPECT_TRUE(Rejects(convert(kF16, 64), "too large for f16"));
}

TEST_F(ErrorsTest, CreatingWithFlagsOrTypesThatDoNotApply) {
  const size_t channels = 2;
  const int64_t axis = 0;
  const double frequency = 1;
  const weft_computed_rope_params rope = {1, 0, 2, 2, &frequency, 1};
  const weft_attention_params params = {1, 1, 8, 1, 0, 0, kF16};
  const auto expect_all = [&](weft_datatype t, uint32_t f, const char* cause, weft_status status) {
    EXPECT_TRUE(Rejects(weft_create_fully_connected(t, 8, 4, weights, nullptr, 0, 1, f, &none),
                        cause, status));
    EXPECT_TRUE(Rejects(weft_create_gather(t, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_embedding(t, weights, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_split(t, 1, &channels, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_unary(t, weft_unary_exp, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_binary(t, weft_binary_add, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_norm(t, weft_norm_rms, 1, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_softmax(t, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_batch_matrix_multiply(t, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_slice(t, 0, nullptr, nullptr, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_transpose(t, 0, nullptr, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_concatenate(t, 0, 1, f, &none), cause, status));
    EXPECT_TRUE(
        Rejects(weft_create_constant_pad(t, 0, nullptr, nullptr, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_convert(t, kF32, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_convert(kF32, t, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_quantize(t, kQ4, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_dequantize(t, kQ4, 32, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_clamp(t, 0, 1, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_reduce(t, weft_reduce_sum, 1, &axis, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_top_k(t, 1, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_state_read(t, 1, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_state_write(t, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_causal_convolution(t, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_linear_scan(t, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_rope(t, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_rope_table(t, 2, &frequency, 1, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_computed_rope(t, &rope, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_token_shift(t, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_wkv4(t, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_wkv6(t, 8, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_wkv7(t, 8, 0, f, &none), cause, status));
    EXPECT_TRUE(Rejects(weft_create_attention(t, &params, f, &none), cause, status));
  };
  expect_all(weft_datatype_pointer, 0, "not pointer", kUnsupported);
  expect_all(kF32, 256, "flags 256", weft_status_invalid_parameter);
}

TEST_F(ErrorsTest, CreatingWithBadParameters) {
  const auto fully_connected = [&](size_t in, size_t out, weft_weights_t matrix, float min) {
    return weft_create_fully_connected(kF32, in, out, matrix, nullptr, min, 1, 0, &none);
  };
  EXPECT_TRUE(Rejects(fully_connected(7, 4, weights, 0), "stride 7"));
  EXPECT_TRUE(Rejects(fully_connected(8, 3, weights, 0), "stride 3"));
  EXPECT_TRUE(Rejects(fully_connected(8, 4, nullptr, 0), "weights handle is null"));
  EXPECT_TRUE(Rejects(fully_connected(8, 4, weights, 2), "clamp"));
  EXPECT_TRUE(Rejects(fully_connected(8, 4, weights, NAN), "clamp"));

  const size_t parts[] = {1, 1, 1, 1, 1, 1, 1, 1, 0};
  EXPECT_TRUE(Rejects(weft_create_split(kF32, 0, parts, 0, &none), "outputs, not 0"));
  EXPECT_TRUE(Rejects(weft_create_split(kF32, 9, parts, 0, &none), "outputs, not 9"));
  EXPECT_TRUE(Rejects(weft_create_split(kF32, 2, parts + 7, 0, &none), "0 channels"));
  EXPECT_TRUE(Rejects(weft_create_split(kF32, 2, nullptr, 0, &none), "channels is null"));

  EXPECT_TRUE(Rejects(weft_create_unary(kF32, static_cast<weft_unary_operator>(17), 0, &none),
                      "17 is not a unary"));
  EXPECT_TRUE(Rejects(weft_create_norm(kF32, static_cast<weft_norm>(3), 1, 0, 0, &none),
                      "3 is not a kind of norm"));
  EXPECT_TRUE(Rejects(weft_create_norm(kF32, weft_norm_rms, 0, 0, 0, &none), "group"));
  EXPECT_TRUE(Rejects(weft_create_norm(kF32, weft_norm_rms, 1, -1, 0, &none), "epsilon"));
  EXPECT_TRUE(Rejects(weft_create_token_shift(kF32, 6, 0, &none), "state offset 6"));
  EXPECT_TRUE(Rejects(weft_create_wkv7(kF32, 0, 0, 0, &none), "head size"));

  const double frequencies[] = {1, NAN};
  EXPECT_TRUE(Rejects(weft_create_rope_table(kF32, 3, frequencies, 1, 0, &none), "pairs"));
  EXPECT_TRUE(Rejects(weft_create_rope_table(kF32, 4, frequencies, 1, 0, &none), "finite"));
  EXPECT_TRUE(Rejects(weft_create_rope_table(kF32, 2, nullptr, 1, 0, &none), "null"));
}

TEST_F(ErrorsTest, AttentionParameters) {
  const auto create = [&](const weft_attention_params& params) {
    return weft_create_attention(kF32, &params, 0, &none);
  };
  EXPECT_TRUE(Rejects(create({4, 3, 8, 1, 0, 0, kF16}), "4 heads over 3 KV heads"));
  EXPECT_TRUE(Rejects(create({4, 0, 8, 1, 0, 0, kF16}), "0 KV heads"));
  EXPECT_TRUE(Rejects(create({4, 2, 0, 1, 0, 0, kF16}), "head size"));
  EXPECT_TRUE(Rejects(create({4, 2, kHuge, 1, 0, 0, kF16}), "head size"));
  EXPECT_TRUE(Rejects(create({4, 2, 8, NAN, 0, 0, kF16}), "scale"));
  EXPECT_TRUE(Rejects(create({4, 2, 8, 1, -1, 0, kF16}), "soft cap"));
  EXPECT_TRUE(Rejects(create({4, 2, 8, 1, 0, 0, kQ4}), "not q4_0", kUnsupported));
  EXPECT_TRUE(Rejects(create({4, 2, 8, 1, 0, 0, kF16, 2}), "state offset"));
  EXPECT_TRUE(Rejects(weft_create_attention(kF32, nullptr, 0, &none), "params is null"));

  EXPECT_TRUE(Rejects(create({4, 2, 8, 1, 0, 0, kF16, 0, 1}), "cache of f16 cannot be 1"));
  for (const float scale : {-1.0F, 1e-40F, INFINITY, NAN}) {
    EXPECT_TRUE(Rejects(create({4, 2, 8, 1, 0, 0, weft_datatype_int8, 0, scale}), "cache of int8"));
  }
  const weft_attention_params windowed = {4, 2, 8, 1, 0, 16, kF16};
  EXPECT_TRUE(Rejects(weft_create_attention(kF32, &windowed, WEFT_FLAG_ATTENTION_UNMASKED, &none),
                      "cannot have a window"));
}

TEST_F(ErrorsTest, ComputedRopeParameters) {
  const double frequencies[] = {1, 1, NAN};
  const auto create = [&](const weft_computed_rope_params& params) {
    return weft_create_computed_rope(kF32, &params, 0, &none);
  };
  EXPECT_TRUE(Rejects(create({0, 1, 4, 4, frequencies, 1}), "0 heads"));
  EXPECT_TRUE(Rejects(create({1, kHuge + 1, 4, 4, frequencies, 1}), "KV heads"));
  EXPECT_TRUE(Rejects(create({4, 0, kHuge, 4, frequencies, 1}), "too large"));
  EXPECT_TRUE(Rejects(create({1, 1, 2, 4, frequencies, 1}), "4 channels of a head of 2"));
  EXPECT_TRUE(Rejects(create({1, 1, 4, 3, frequencies, 1}), "pairs"));
  EXPECT_TRUE(Rejects(create({1, 1, 4, 0, frequencies, 1}), "pairs"));
  EXPECT_TRUE(Rejects(create({1, 1, 6, 6, frequencies, 1}), "finite"));
  EXPECT_TRUE(Rejects(create({1, 1, 4, 4, frequencies, INFINITY}), "finite"));
  EXPECT_TRUE(Rejects(create({1, 1, 4, 4, nullptr, 1}), "frequencies is null"));
  EXPECT_TRUE(Rejects(weft_create_computed_rope(kF32, nullptr, 0, &none), "params is null"));
}

TEST_F(ErrorsTest, RopeFrequencies) {
  double frequency = 7;
  const auto scale = [&](const weft_rope_scaling& scaling) {
    return weft_compute_rope_frequencies(2, 100, &scaling, &frequency);
  };
  EXPECT_TRUE(Rejects(weft_compute_rope_frequencies(3, 100, nullptr, &frequency), "pairs"));
  EXPECT_TRUE(Rejects(weft_compute_rope_frequencies(2, 0, nullptr, &frequency), "base"));
  EXPECT_TRUE(Rejects(weft_compute_rope_frequencies(2, 100, nullptr, nullptr), "null"));
  EXPECT_TRUE(Rejects(scale({weft_rope_scaling_linear, 0}), "factor"));
  EXPECT_TRUE(Rejects(scale({weft_rope_scaling_yarn, 2, NAN, 1, 32}), "original context"));
  EXPECT_TRUE(Rejects(scale({weft_rope_scaling_llama3, 2, 64, 4, 4}), "from 4 to 4 turns"));
  EXPECT_EQ(frequency, 7);
}

TEST_F(ErrorsTest, Reshaping) {
  OperatorOwner norm;
  Check(weft_create_norm(kF32, weft_norm_layer, 2, 0, 0, norm.out()));
  EXPECT_TRUE(
      Rejects(weft_reshape_norm(norm, 1, 5, 5, 5, nullptr), "5 channels do not make 2 groups"));
  EXPECT_TRUE(Rejects(weft_reshape_norm(norm, 1, 0, 0, 0, nullptr), "no channels"));
  EXPECT_TRUE(Rejects(weft_reshape_softmax(norm, 1, 4, 4, 4, nullptr), "is norm, not softmax"));

  OperatorOwner binary;
  const size_t dims[] = {2, 3, 1, 1, 1, 1, 1};
  Check(weft_create_binary(kF32, weft_binary_add, 0, binary.out()));
  EXPECT_TRUE(Rejects(weft_reshape_binary(binary, 1, dims, 2, dims, nullptr),
                      "[2] and [2, 3] do not broadcast"));
  EXPECT_TRUE(Rejects(weft_reshape_binary(binary, 7, dims, 0, dims, nullptr), "7 dimensions",
                      kUnsupported));
  EXPECT_TRUE(Rejects(weft_reshape_binary(binary, 1, nullptr, 0, dims, nullptr), "null"));

  OperatorOwner wkv;
  Check(weft_create_wkv6(kF32, 8, 0, 0, wkv.out()));
  EXPECT_TRUE(Rejects(weft_reshape_wkv6(wkv, 3, 12, 1, 1, 1, nullptr), "heads of 8"));
  EXPECT_TRUE(Rejects(weft_reshape_wkv6(wkv, 3, 16, 2, 1, 1, nullptr), "the decay"));
}

TEST_F(ErrorsTest, RopeHasXnnpacksStatuses) {
  OperatorOwner op;
  Check(weft_create_rope(kF32, 0, op.out()));
  EXPECT_TRUE(Rejects(weft_reshape_rope(op, 1, 0, 1, 2, nullptr), "none of them 0"));
  EXPECT_TRUE(Rejects(weft_reshape_rope(op, 1, 1, 0, 2, nullptr), "none of them 0"));
  EXPECT_TRUE(Rejects(weft_reshape_rope(op, 1, 1, 1, 0, nullptr), "none of them 0"));
  EXPECT_TRUE(Rejects(weft_reshape_rope(op, 1, 1, 1, 3, nullptr), "pairs", kUnsupported));
  EXPECT_TRUE(Rejects(weft_setup_rope(op, data.data(), data.data(), output.data()), "reshape",
                      kInvalidState));
  Check(weft_reshape_rope(op, 0, 1, 1, 2, nullptr));
  Check(weft_setup_rope(op, nullptr, data.data(), nullptr));
  Check(weft_run_operator(op, nullptr));
}

TEST_F(ErrorsTest, CallsOutOfOrder) {
  Random random;
  for (const Case& each : Cases()) {
    SCOPED_TRACE(each.name());
    const Layer layer = each.make(random);
    if (!layer.create) continue;
    Call call = {layer.draw(random, 2)};
    call.out = OutputsFor(layer, layer.reference(call.in));
    OperatorOwner op;
    Check(layer.create(call));
    *op.out() = call.op;
    EXPECT_TRUE(Rejects(layer.setup(call), "needs a reshape", kInvalidState));
    EXPECT_TRUE(Rejects(weft_run_operator(op, nullptr), "needs a setup", kInvalidState));
    RunOperator(layer, call, op);
    Check(layer.reshape(call));
    EXPECT_TRUE(Rejects(weft_run_operator(op, nullptr), "needs a setup", kInvalidState));

    call.op = nullptr;
    EXPECT_TRUE(Rejects(layer.reshape(call), "the operator is null"));
    EXPECT_TRUE(Rejects(layer.setup(call), "the operator is null"));
  }
}

TEST_F(ErrorsTest, AnOperatorStaysReadyAfterRejectedCalls) {
  OperatorOwner op;
  Check(weft_create_unary(kF32, weft_unary_negate, 0, op.out()));
  Check(weft_reshape_unary(op, 2, 3, 3, 3, nullptr));
  Check(weft_setup_unary(op, data.data(), output.data()));
  EXPECT_TRUE(Rejects(weft_reshape_unary(op, 4, 4, 3, 4, nullptr), "stride 3"));
  EXPECT_TRUE(Rejects(weft_reshape_unary(op, 4, 4, 4, 2, nullptr), "stride 2"));
  EXPECT_TRUE(Rejects(weft_reshape_unary(op, 4, 4, 4, SIZE_MAX, nullptr), "too large"));
  EXPECT_TRUE(Rejects(weft_reshape_unary(op, kHuge, 4, 4, 4, nullptr), "too large"));
  EXPECT_TRUE(Rejects(weft_setup_unary(op, &output[100], nullptr), "is null"));
  Check(weft_run_operator(op, nullptr));
  std::vector<float> expected(6, -1);
  expected.resize(output.size());
  EXPECT_EQ(output, expected);
}

TEST_F(ErrorsTest, AnIndexOutOfRangeWritesNothing) {
  int32_t indices[] = {0, 0, 3};
  OperatorOwner gather;
  OperatorOwner embedding;
  Check(weft_create_gather(kF32, 0, gather.out()));
  Check(weft_reshape_gather(gather, 4, 8, 3, nullptr));
  Check(weft_setup_gather(gather, data.data(), indices, output.data()));
  Check(weft_create_embedding(kF32, weights, 0, embedding.out()));
  Check(weft_reshape_embedding(embedding, 3, nullptr));
  Check(weft_setup_embedding(embedding, indices, output.data()));
  for (const int32_t index : {4, -1, INT32_MIN}) {
    indices[1] = index;
    const std::string cause = "the index " + std::to_string(index) + " is outside the 4 rows";
    EXPECT_TRUE(Rejects(weft_run_operator(gather, nullptr), cause));
    EXPECT_TRUE(Rejects(weft_run_operator(embedding, nullptr), cause));
  }
  EXPECT_EQ(output, std::vector<float>(output.size()));
}

}  // namespace
}  // namespace weft
