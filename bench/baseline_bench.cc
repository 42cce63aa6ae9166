// What the nodes of the same names are compared with: XNNPACK's operators, and memcpy.
#include <xnnpack.h>

#include <cmath>
#include <cstring>

#include "bench/support.h"

namespace weft::bench {
namespace {

// XNNPACK reads past the ends of its inputs, and a padded output is a little larger.
struct Operands {
  size_t rows;
  size_t channels;
  size_t size = rows * (channels + 16) + XNN_EXTRA_BYTES;
  FloatBuffer a = Positives(size);
  FloatBuffer b = Positives(size);
  FloatBuffer output = Positives(size);
  xnn_operator_t op = nullptr;
};

using Step = std::function<xnn_status(Operands&)>;

void Add(const std::string& name, const Step& create, const Step& setup) {
  AddRowBenchmark("Xnnpack/" + name, [=](benchmark::State& state) {
    Operands o = {static_cast<size_t>(state.range(0)), static_cast<size_t>(state.range(1))};
    if (xnn_initialize(nullptr) != xnn_status_success || create(o) != xnn_status_success ||
        setup(o) != xnn_status_success) {
      state.SkipWithError("XNNPACK refused the operator");
    }
    for ([[maybe_unused]] auto iteration : state) xnn_run_operator(o.op, Pool());
    xnn_delete_operator(o.op);
  });
}

// `parameters` are those between the strides and the flags.
void AddUnary(const char* name, auto create, auto setup, auto... parameters) {
  Add(
      name,
      [=](Operands& o) {
        return create(o.channels, o.channels, o.channels, parameters..., 0, &o.op);
      },
      [=](Operands& o) { return setup(o.op, o.rows, o.a.get(), o.output.get(), Pool()); });
}

void AddBinary(const char* name, auto create, auto setup, auto... parameters) {
  Add(
      name, [=](Operands& o) { return create(parameters..., 0, &o.op); },
      [=](Operands& o) {
        const size_t dims[] = {o.rows, o.channels};
        return setup(o.op, 2, dims, 2, dims, o.a.get(), o.b.get(), o.output.get(), Pool());
      });
}

void AddPadAndMean() {
  Add(
      "pad", [](Operands& o) { return xnn_create_constant_pad_nd_x32(o.b.get(), 0, &o.op); },
      [](Operands& o) {
        const size_t dims[] = {o.rows, o.channels};
        const size_t paddings[] = {0, 8};
        return xnn_setup_constant_pad_nd_x32(o.op, 2, dims, paddings, paddings, o.a.get(),
                                             o.output.get(), Pool());
      });
  Add(
      "column_mean",
      [](Operands& o) {
        return xnn_create_global_average_pooling_nwc_f32(o.channels, o.channels, o.channels,
                                                         -INFINITY, INFINITY, 0, &o.op);
      },
      [](Operands& o) {
        return xnn_setup_global_average_pooling_nwc_f32(o.op, 1, o.rows, o.a.get(), o.output.get(),
                                                        Pool());
      });
}

void Memcpy(benchmark::State& state) {
  const size_t count = state.range(0) * state.range(1);
  const FloatBuffer input = Positives(count);
  const FloatBuffer output = Positives(count);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(std::memcpy(output.get(), input.get(), count * sizeof(float)));
    benchmark::ClobberMemory();
  }
}

[[maybe_unused]] const bool kRegistered = [] {
  AddRowBenchmark("Memcpy", Memcpy);
  AddUnary("negate", xnn_create_negate_nc_f32, xnn_setup_negate_nc_f32);
  AddUnary("square", xnn_create_square_nc_f32, xnn_setup_square_nc_f32);
  AddUnary("sigmoid", xnn_create_sigmoid_nc_f32, xnn_setup_sigmoid_nc_f32);
  AddUnary("abs", xnn_create_abs_nc_f32, xnn_setup_abs_nc_f32);
  AddUnary("square_root", xnn_create_square_root_nc_f32, xnn_setup_square_root_nc_f32);
  AddUnary("relu", xnn_create_clamp_nc_f32, xnn_setup_clamp_nc_f32, 0.0F, INFINITY);
  AddUnary("clamp", xnn_create_clamp_nc_f32, xnn_setup_clamp_nc_f32, 0.5F, 1.0F);
  AddUnary("softmax", xnn_create_softmax_nc_f32, xnn_setup_softmax_nc_f32);
  AddUnary("convert_to_f16", xnn_create_convert_nc_f32_f16, xnn_setup_convert_nc_f32_f16);
  AddUnary("convert_from_f16", xnn_create_convert_nc_f16_f32, xnn_setup_convert_nc_f16_f32);
  AddBinary("add", xnn_create_add_nd_f32, xnn_setup_add_nd_f32, -INFINITY, INFINITY);
  AddBinary("subtract", xnn_create_subtract_nd_f32, xnn_setup_subtract_nd_f32, -INFINITY, INFINITY);
  AddBinary("multiply", xnn_create_multiply_nd_f32, xnn_setup_multiply_nd_f32, -INFINITY, INFINITY);
  AddBinary("divide", xnn_create_divide_nd_f32, xnn_setup_divide_nd_f32, -INFINITY, INFINITY);
  AddBinary("minimum", xnn_create_minimum_nd_f32, xnn_setup_minimum_nd_f32);
  AddBinary("maximum", xnn_create_maximum_nd_f32, xnn_setup_maximum_nd_f32);
  AddBinary("squared_difference", xnn_create_squared_difference_nd_f32,
            xnn_setup_squared_difference_nd_f32);
  AddPadAndMean();
  return true;
}();

}  // namespace
}  // namespace weft::bench
