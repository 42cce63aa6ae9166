// XNNPACK as a second oracle, in the same process and on the same pool.
#include <gtest/gtest.h>
#include <xnnpack.h>

#include <cmath>
#include <vector>

#include "test/equivalence/runners.h"
#include "test/support/compare.h"

namespace weft {
namespace {

// XNNPACK's side of a call. It reads past the ends of its inputs, so those are padded copies.
struct Oracle {
  const Arrays& shapes;
  std::vector<std::vector<float>> in;
  std::vector<float> out;
  Owner<xnn_operator_t, xnn_delete_operator> op;
};

void CheckXnn(xnn_status status) { ASSERT_EQ(status, xnn_status_success); }

class XnnpackTest : public TierTest {
 protected:
  XnnpackTest() { CheckXnn(xnn_initialize(nullptr)); }

  static pthreadpool_t SharedPool() { return Pool(2); }

  // `prepare` creates XNNPACK's operator and sets it up.
  static void Compare(const Layer& layer, Random& random,
                      const std::function<void(Oracle&)>& prepare) {
    const Arrays inputs = layer.draw(random, random.Integer(1, 100));
    const Array output = GraphRunner(GraphBuilder(layer, inputs), SharedPool()).Invoke(inputs)[0];
    Oracle oracle = {.shapes = inputs, .out = std::vector<float>(output.size())};
    for (const Array& input : inputs)
      oracle.in.emplace_back(input.Floats()).resize(input.size() + XNN_EXTRA_BYTES);
    prepare(oracle);
    ASSERT_FALSE(HasFailure());
    CheckXnn(xnn_run_operator(oracle.op, SharedPool()));
    const double tolerance = 2 * layer.tolerance;  // Both round.
    EXPECT_TRUE(AllNear(output.Elements(), reference::Widen(oracle.out), tolerance, tolerance));
  }

  static void CompareRows(const Layer& layer, decltype(xnn_create_softmax_nc_f32) create,
                          decltype(xnn_setup_softmax_nc_f32) setup) {
    ForEachSeed(3, [&](Random& random) {
      Compare(layer, random, [&](Oracle& o) {
        const size_t channels = o.shapes[0].channels();
        CheckXnn(create(channels, channels, channels, 0, o.op.out()));
        CheckXnn(setup(o.op, o.shapes[0].rows(), o.in[0].data(), o.out.data(), SharedPool()));
      });
    });
  }

  static void CompareBinary(weft_binary_operator function, decltype(xnn_create_add_nd_f32) create,
                            decltype(xnn_setup_add_nd_f32) setup) {
    ForEachSeed(8, [&](Random& random) {
      Compare(BinaryLayer(function), random, [&](Oracle& o) {
        const Dims& a = o.shapes[0].dims();
        const Dims& b = o.shapes[1].dims();
        CheckXnn(create(-INFINITY, INFINITY, 0, o.op.out()));
        CheckXnn(setup(o.op, a.size(), a.data(), b.size(), b.data(), o.in[0].data(), o.in[1].data(),
                       o.out.data(), SharedPool()));
      });
    });
  }
};

TEST_F(XnnpackTest, Softmax) {
  CompareRows(SoftmaxLayer(), xnn_create_softmax_nc_f32, xnn_setup_softmax_nc_f32);
}

TEST_F(XnnpackTest, Unary) {
  CompareRows(UnaryLayer(weft_unary_negate), xnn_create_negate_nc_f32, xnn_setup_negate_nc_f32);
  CompareRows(UnaryLayer(weft_unary_square), xnn_create_square_nc_f32, xnn_setup_square_nc_f32);
  CompareRows(UnaryLayer(weft_unary_sigmoid), xnn_create_sigmoid_nc_f32, xnn_setup_sigmoid_nc_f32);
}

TEST_F(XnnpackTest, Binary) {
  CompareBinary(weft_binary_add, xnn_create_add_nd_f32, xnn_setup_add_nd_f32);
  CompareBinary(weft_binary_subtract, xnn_create_subtract_nd_f32, xnn_setup_subtract_nd_f32);
  CompareBinary(weft_binary_multiply, xnn_create_multiply_nd_f32, xnn_setup_multiply_nd_f32);
  CompareBinary(weft_binary_divide, xnn_create_divide_nd_f32, xnn_setup_divide_nd_f32);
}

TEST_F(XnnpackTest, FullyConnected) {
  ForEachSeed(5, [](Random& random) {
    const size_t depth = random.Integer(1, 200);
    const size_t columns = random.Integer(1, 400);
    const EncodedMatrix weights = random.Weights(kF32, columns, depth);
    const FullyConnectedOptions options = {0, -4, 5, RandomArray(random, {columns})};
    Compare(FullyConnectedLayer(kF32, weights, depth, options), random, [&](Oracle& o) {
      CheckXnn(xnn_create_fully_connected_nc_f32(depth, columns, depth, columns,
                                                 weights.values.data(), o.in[1].data(), options.min,
                                                 options.max, 0, o.op.out()));
      CheckXnn(xnn_setup_fully_connected_nc_f32(o.op, o.shapes[0].rows(), o.in[0].data(),
                                                o.out.data(), SharedPool()));
    });
  });
}

TEST_F(XnnpackTest, ConversionToF16) {
  constexpr size_t kCount = 20000;
  Random random;
  std::vector<float> values = random.Floats(kCount + XNN_EXTRA_BYTES);
  for (float& value : values)
    value = std::ldexp(value, static_cast<int>(random.Integer(0, 40)) - 25);
  std::vector<uint16_t> ours(kCount);
  std::vector<uint16_t> theirs(kCount);
  Check(weft_convert_values(kF32, kF16, kCount, values.data(), ours.data(), SharedPool()));
  Owner<xnn_operator_t, xnn_delete_operator> op;
  CheckXnn(xnn_create_convert_nc_f32_f16(1, 1, 1, 0, op.out()));
  CheckXnn(xnn_setup_convert_nc_f32_f16(op, kCount, values.data(), theirs.data(), SharedPool()));
  CheckXnn(xnn_run_operator(op, SharedPool()));
  EXPECT_EQ(ours, theirs);
}

}  // namespace
}  // namespace weft
