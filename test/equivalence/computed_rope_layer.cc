#include "test/equivalence/layer.h"

namespace weft {
namespace {

Arrays Draw(Random& random, const Dims& dims, size_t count) {
  std::vector<int32_t> positions(count);
  for (int32_t& position : positions) position = static_cast<int32_t>(random.Integer(0, 1 << 20));
  return {RandomArray(random, dims), Array::List(weft_datatype_int32, positions)};
}

Expected Rotate(const ComputedRopeOptions& options, const Arrays& in) {
  const std::span<const int32_t> positions = in[1].Elements<int32_t>();
  Doubles output;
  for (size_t at = 0; at < in[0].size(); at += options.head_size) {
    const size_t token = at / options.channels();
    const bool is_value =
        at % options.channels() / options.head_size >= options.heads + options.kv_heads;
    const double position =
        positions.size() == 1 ? positions[0] + static_cast<double>(token) : positions[token];
    const reference::Input head = in[0].Elements().subspan(at, options.head_size);
    const Doubles part = is_value ? reference::Widen(head)
                                  : reference::Rope(head, options.frequencies, position,
                                                    options.magnitude, options.flags != 0);
    output.insert(output.end(), part.begin(), part.end());
  }
  return {{{in[0].dims(), output}}};
}

weft_status Create(const ComputedRopeOptions& options, weft_datatype type, weft_operator_t* op) {
  const weft_computed_rope_params params = options.params();
  return weft_create_computed_rope(type, &params, options.flags, op);
}

}  // namespace

Layer ComputedRopeLayer(const ComputedRopeOptions& options) {
  Layer layer = {.tolerance = 2e-7, .in_place = true};
  layer.draw = [=](Random& random, size_t rows) {
    return Draw(random, {rows, options.channels()}, 1);
  };
  layer.reference = [=](const Arrays& in) { return Rotate(options, in); };
  layer.create = [=](Call& c) { return Create(options, c.type, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_computed_rope(c.op, c.in[0].rows(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_computed_rope(c.op, *c.in[1].As<int32_t>(), c.in[0].data(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    const weft_computed_rope_params params = options.params();
    return weft_define_computed_rope(d.subgraph, &params, d.in[0], d.in[1], d.out[0],
                                     options.flags);
  };
  return layer;
}

// Only the node takes a position for each token, so the operator stands in a token at a time.
Layer PerTokenRopeLayer(const ComputedRopeOptions& options) {
  Layer layer = ComputedRopeLayer(options);
  layer.draw = [=](Random& random, size_t rows) {
    return Draw(random, {rows, options.channels()}, rows);
  };
  layer.create = nullptr;
  layer.stand_in = [=](const Call& c) {
    OperatorOwner op;
    Check(Create(options, c.type, op.out()));
    Check(weft_reshape_computed_rope(op, 1, nullptr));
    for (size_t row = 0; row < c.in[0].rows(); ++row) {
      Check(weft_setup_computed_rope(op, c.in[1].As<int32_t>()[row], c.in[0].RowBytes(row).data(),
                                     c.out[0].RowBytes(row).data()));
      Check(weft_run_operator(op, nullptr));
    }
  };
  return layer;
}

}  // namespace weft
