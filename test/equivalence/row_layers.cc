#include <algorithm>

#include "test/equivalence/drawing.h"

namespace weft {
namespace {

using reference::Input;

}  // namespace

Layer ClampLayer(float min, float max) {
  Layer layer = {.tolerance = 0, .in_place = true};
  layer.draw = DrawRows;
  layer.reference = [=](const Arrays& in) -> Expected {
    Doubles values = reference::Widen(in[0].Elements());
    for (double& x : values) x = std::clamp<double>(x, min, max);
    return {{{in[0].dims(), values}}};
  };
  layer.create = [=](Call& c) { return weft_create_clamp(c.type, min, max, 0, &c.op); };
  UseStridedRows(layer, weft_reshape_clamp, weft_setup_clamp);
  layer.define = [=](const Definition& d) {
    return weft_define_clamp(d.subgraph, min, max, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer UnaryLayer(weft_unary_operator function) {
  const bool positive = std::isnan(reference::Unary(function, -1));
  Layer layer = {.in_place = true};
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{
        RandomArray(random, RowDims(random, rows, DrawChannels(random)), positive ? 0.01F : -4, 4)};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    Doubles values = reference::Widen(in[0].Elements());
    for (double& x : values) x = reference::Unary(function, x);
    return {{{in[0].dims(), values}}};
  };
  layer.create = [=](Call& c) { return weft_create_unary(c.type, function, 0, &c.op); };
  UseStridedRows(layer, weft_reshape_unary, weft_setup_unary);
  layer.define = [=](const Definition& d) {
    return weft_define_unary(d.subgraph, function, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer BinaryLayer(weft_binary_operator function) {
  Layer layer = {.tolerance = function == weft_binary_squared_difference ? 2e-7 : 1e-7,
                 .in_place = true};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    Dims dims = RowDims(random, rows, DrawChannels(random));
    while (CountElements(dims) < 2000 && dims.size() < WEFT_MAX_TENSOR_DIMS && random.Bits() % 4) {
      dims.insert(dims.begin(), random.Integer(1, 3));
    }
    return {RandomArray(random, DrawBroadcastable(random, dims),
                        function == weft_binary_pow ? 0 : -1, 1),
            RandomArray(random, DrawBroadcastable(random, dims), 0.5, 2)};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    const Dims dims = BroadcastDims(in[0].dims(), in[1].dims());
    Doubles values;
    ForEachIndex(dims, [&](const Dims& index) {
      const auto at = [&](const Array& x) { return x.As<float>()[OffsetOf(x.dims(), index)]; };
      values.push_back(reference::Binary(function, at(in[0]), at(in[1])));
    });
    return {{{dims, values}}};
  };
  layer.create = [=](Call& c) { return weft_create_binary(c.type, function, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    const Dims& a = c.in[0].dims();
    const Dims& b = c.in[1].dims();
    return weft_reshape_binary(c.op, a.size(), a.data(), b.size(), b.data(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_binary(c.op, c.in[0].data(), c.in[1].data(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_binary(d.subgraph, function, d.in[0], d.in[1], d.out[0], 0);
  };
  return layer;
}

Layer NormLayer(weft_norm norm, size_t groups, bool scaled, bool biased) {
  constexpr float kEpsilon = 0.01F;  // Large enough to show in the result.
  Layer layer = {.parameters = {1, 2},
                 .tolerance = 5e-6,
                 .input_stride = true,
                 .output_stride = true,
                 .in_place = true};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    const size_t channels = groups * (1 + DrawChannels(random) / groups);
    return {RandomArray(random, RowDims(random, rows, channels), -1, 2),
            scaled ? RandomArray(random, {channels}) : Array(),
            biased ? RandomArray(random, {channels}) : Array()};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    const size_t size = in[0].channels() / groups;
    const Array grouped = Array::Of({in[0].size() / size, size}, in[0].Floats());
    const Expected::Output output = MapRows(grouped, size, [&](Input group, size_t number) {
      const auto part = [&](const Array& all) {
        return all.present() ? all.Elements().subspan(number % groups * size, size) : Input();
      };
      return reference::Norm(norm, group, kEpsilon, part(in[1]), part(in[2]));
    });
    return {{{in[0].dims(), output.values}}};
  };
  layer.create = [=](Call& c) {
    return weft_create_norm(c.type, norm, groups, kEpsilon, 0, &c.op);
  };
  layer.reshape = [](const Call& c) {
    return weft_reshape_norm(c.op, c.in[0].rows(), c.in[0].channels(), c.in[0].stride(),
                             c.out[0].stride(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_norm(c.op, c.in[0].data(), c.in[1].As<float>(), c.in[2].As<float>(),
                           c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_norm(d.subgraph, norm, groups, kEpsilon, d.in[0], d.in[1], d.in[2], d.out[0],
                            0);
  };
  return layer;
}

Layer SoftmaxLayer() {
  Layer layer = {.tolerance = 5e-7, .in_place = true};
  layer.draw = DrawRows;
  layer.reference = [](const Arrays& in) {
    return Expected{{MapRows(in[0], in[0].channels(),
                             [](Input row, size_t) { return reference::Softmax(row); })}};
  };
  layer.create = [](Call& c) { return weft_create_softmax(c.type, 0, &c.op); };
  UseStridedRows(layer, weft_reshape_softmax, weft_setup_softmax);
  layer.define = [](const Definition& d) {
    return weft_define_softmax(d.subgraph, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer RopeLayer(weft_datatype type, uint32_t flags) {
  Layer layer = {.type = type,
                 .takes_halves = type == kF32,
                 .tolerance = type == kF16 ? 5e-4 : 2e-7,
                 .in_place = true};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    const size_t tokens = random.Integer(1, rows / 2 + 1);
    const size_t channels = 2 * random.Integer(1, 40);
    return {
        RandomArray(random, {rows / tokens, tokens, random.Integer(1, 5), channels}, -1, 1, type),
        RandomArray(random, {tokens + random.Integer(0, 2), channels}, -1, 1, type)};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    const Dims& dims = in[0].dims();
    const std::vector<float> table = in[1].Floats();
    return {{MapRows(in[0], dims[3], [&](Input head, size_t row) {
      const size_t token = row / dims[2] % dims[1];
      return reference::Rope(head, {&table[token * dims[3]], dims[3]}, flags != 0);
    })}};
  };
  layer.create = [=](Call& c) { return weft_create_rope(c.in[0].type(), flags, &c.op); };
  layer.reshape = [](const Call& c) {
    const Dims& dims = c.in[0].dims();
    return weft_reshape_rope(c.op, dims[0], dims[1], dims[2], dims[3], c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_rope(c.op, c.in[0].data(), c.in[1].data(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_rope(d.subgraph, 0, d.in[0], d.in[1], d.out[0], flags);
  };
  return layer;
}

Layer RopeTableLayer(const Doubles& frequencies, double magnitude) {
  const size_t channels = 2 * frequencies.size();
  Layer layer = {.tolerance = 1e-7};
  layer.draw = [](Random& random, size_t rows) {
    return Arrays{DrawIndices(random, {rows}, 1 << 20)};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    Doubles table;
    for (const int32_t position : in[0].Elements<int32_t>()) {
      for (const double f : frequencies) table.push_back(magnitude * std::cos(position * f));
      for (const double f : frequencies) table.push_back(magnitude * std::sin(position * f));
    }
    return {{{{in[0].size(), channels}, table}}};
  };
  layer.create = [=](Call& c) {
    return weft_create_rope_table(c.type, channels, frequencies.data(), magnitude, 0, &c.op);
  };
  layer.reshape = [](const Call& c) {
    return weft_reshape_rope_table(c.op, c.in[0].size(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_rope_table(c.op, c.in[0].As<int32_t>(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_rope_table(d.subgraph, channels, frequencies.data(), magnitude, d.in[0],
                                  d.out[0], 0);
  };
  return layer;
}

}  // namespace weft
