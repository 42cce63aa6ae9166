#include <algorithm>
#include <memory>
#include <numeric>

#include "src/quantization/format.h"
#include "test/equivalence/layer.h"

namespace weft {
namespace {

using reference::Input;

// `rows` rows, along one axis or two.
Dims RowDims(Random& random, size_t rows, size_t channels) {
  const size_t outer = std::gcd(rows, random.Integer(1, 6));
  return outer == 1 ? Dims{rows, channels} : Dims{outer, rows / outer, channels};
}

// Up to a few vectors, or past a strip of an elementwise program.
size_t DrawChannels(Random& random) { return random.Integer(1, random.Bits() % 3 ? 70 : 700); }

Arrays DrawRows(Random& random, size_t rows) {
  return {RandomArray(random, RowDims(random, rows, DrawChannels(random)), -4, 4)};
}

Array DrawIndices(Random& random, size_t count, size_t limit) {
  std::vector<int32_t> indices(count);
  for (int32_t& index : indices) index = static_cast<int32_t>(random.Integer(0, limit - 1));
  return Array::List(weft_datatype_int32, indices);
}

Dims WithChannels(Dims dims, size_t channels) {
  dims.back() = channels;
  return dims;
}

// Turns each row of `input` into `channels` values, by function(row, its number).
Expected::Output MapRows(const Array& input, size_t channels,
                         const std::function<Doubles(Input, size_t)>& function) {
  const std::vector<float> values = input.Floats();
  Expected::Output output = {WithChannels(input.dims(), channels)};
  for (size_t row = 0; row < input.rows(); ++row) {
    const Doubles part = function({&values[row * input.channels()], input.channels()}, row);
    output.values.insert(output.values.end(), part.begin(), part.end());
  }
  return output;
}

Expected LookUp(Input table, size_t channels, const Array& indices) {
  Doubles rows;
  for (const int32_t index : indices.Elements<int32_t>()) {
    rows.insert(rows.end(), table.begin() + index * channels,
                table.begin() + (index + 1) * channels);
  }
  return {{{{indices.size(), channels}, rows}}};
}

std::shared_ptr<WeightsOwner> Pack(weft_datatype type, const EncodedMatrix& matrix, size_t depth) {
  auto weights = std::make_shared<WeightsOwner>();
  Check(weft_pack_weights(type, type, matrix.values.size() / depth, depth, matrix.bytes.data(), 0,
                          Pool(2), weights->out()));
  return weights;
}

size_t FromEnd(const Dims& dims, size_t axis) {
  return axis < dims.size() ? dims[dims.size() - 1 - axis] : 1;
}

// The element of `input` that broadcasts to element `index` of the shape `dims`.
float BroadcastElement(const Array& input, const Dims& dims, size_t index) {
  size_t offset = 0;
  size_t stride = 1;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    offset += index % FromEnd(dims, axis) % FromEnd(input.dims(), axis) * stride;
    stride *= FromEnd(input.dims(), axis);
    index /= FromEnd(dims, axis);
  }
  return input.As<float>()[offset];
}

// Half of the time, drops leading axes of `dims` and shrinks others to 1.
Dims DrawBroadcastable(Random& random, Dims dims) {
  if (random.Bits() % 2 == 0) return dims;
  for (size_t& dim : dims) dim = random.Bits() % 3 == 0 ? 1 : dim;
  return {dims.begin() + random.Integer(0, dims.size()) * (random.Bits() % 2), dims.end()};
}

}  // namespace

Layer FullyConnectedLayer(weft_datatype type, const EncodedMatrix& matrix, size_t depth,
                          const FullyConnectedOptions& options) {
  const auto weights = Pack(type, matrix, depth);
  const size_t columns = matrix.values.size() / depth;
  const bool rounds = GetFormat(type).quantized() && options.flags != WEFT_FLAG_PRECISE;
  Layer layer = {.tolerance = 5e-5, .input_stride = true, .output_stride = true};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    const std::vector<float> input = random.Floats(rows * depth);
    return {Array::Of(RowDims(random, rows, depth),
                      rounds ? reference::AvoidInt8Ties(input, depth) : input),
            options.bias};
  };
  const std::vector<float> values = rounds ? ValuesAgainstInt8(type, matrix, depth) : matrix.values;
  layer.reference = [=](const Arrays& in) -> Expected {
    const Doubles input = rounds ? reference::RoundToInt8Blocks(in[0].Elements(), depth)
                                 : reference::Widen(in[0].Elements());
    Doubles sums = reference::MatrixProduct(input, values, depth).values;
    for (size_t i = 0; i < sums.size(); ++i) {
      if (in[1].present()) sums[i] += in[1].As<float>()[i % columns];
      sums[i] = std::clamp<double>(sums[i], options.min, options.max);
    }
    return {{{WithChannels(in[0].dims(), columns), sums}}};
  };
  layer.create = [=](Call& c) {
    return weft_create_fully_connected(kF32, c.in[0].stride(), c.out[0].stride(), *weights,
                                       c.in[1].As<float>(), options.min, options.max, options.flags,
                                       &c.op);
  };
  layer.reshape = [](const Call& c) {
    return weft_reshape_fully_connected(c.op, c.in[0].rows(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_fully_connected(c.op, c.in[0].data(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_fully_connected(d.subgraph, options.min, options.max, d.in[0], *weights,
                                       d.in[1], d.out[0], options.flags);
  };
  return layer;
}

Layer EmbeddingLayer(weft_datatype type, const EncodedMatrix& matrix, size_t channels) {
  const auto weights = Pack(type, matrix, channels);
  const std::vector<float>& table = matrix.values;
  Layer layer = {.tolerance = 1e-7};
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{DrawIndices(random, rows, table.size() / channels)};
  };
  layer.reference = [=](const Arrays& in) { return LookUp(table, channels, in[0]); };
  layer.create = [=](Call& c) { return weft_create_embedding(kF32, *weights, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_embedding(c.op, c.in[0].size(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_embedding(c.op, c.in[0].As<int32_t>(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_embedding(d.subgraph, *weights, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer GatherLayer() {
  Layer layer = {.tolerance = 0};
  layer.draw = [](Random& random, size_t rows) -> Arrays {
    const Array table = RandomArray(random, {random.Integer(1, 40), DrawChannels(random)});
    return {table, DrawIndices(random, rows, table.rows())};
  };
  layer.reference = [](const Arrays& in) {
    return LookUp(in[0].Elements(), in[0].channels(), in[1]);
  };
  layer.create = [](Call& c) { return weft_create_gather(kF32, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_gather(c.op, c.in[0].rows(), c.in[0].channels(), c.in[1].size(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_gather(c.op, c.in[0].data(), c.in[1].As<int32_t>(), c.out[0].data());
  };
  layer.define = [](const Definition& d) {
    return weft_define_gather(d.subgraph, d.in[0], d.in[1], d.out[0], 0);
  };
  return layer;
}

Layer SplitLayer(weft_datatype type, const Dims& channels) {
  Layer layer = {.type = type, .num_outputs = channels.size(), .tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    const size_t total = std::reduce(channels.begin(), channels.end());
    return {RandomArray(random, RowDims(random, rows, total), -1, 1, type)};
  };
  layer.reference = [=](const Arrays& in) {
    Expected expected;
    size_t first = 0;
    for (const size_t count : channels) {
      expected.outputs.push_back(MapRows(in[0], count, [=](Input row, size_t) {
        return reference::Widen(row.subspan(first, count));
      }));
      first += count;
    }
    return expected;
  };
  layer.create = [=](Call& c) {
    return weft_create_split(type, channels.size(), channels.data(), 0, &c.op);
  };
  layer.reshape = [](const Call& c) { return weft_reshape_split(c.op, c.in[0].rows(), c.pool); };
  layer.setup = [](const Call& c) {
    void* outputs[WEFT_MAX_SPLIT_OUTPUTS];
    std::ranges::transform(c.out, outputs, &Array::data);
    return weft_setup_split(c.op, c.in[0].data(), outputs);
  };
  layer.define = [=](const Definition& d) {
    return weft_define_split(d.subgraph, channels.size(), channels.data(), d.in[0], d.out.data(),
                             0);
  };
  return layer;
}

Layer ReshapeLayer(weft_datatype type, const Dims& row_dims) {
  const size_t row_size = CountElements(row_dims);
  const auto with_rows = [=](size_t rows) {
    Dims dims = row_dims;
    dims.insert(dims.begin(), rows);
    return dims;
  };
  Layer layer = {.type = type, .tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{RandomArray(random, RowDims(random, rows, row_size), -1, 1, type)};
  };
  layer.reference = [=](const Arrays& in) {
    return Expected{{{with_rows(in[0].size() / row_size), reference::Widen(in[0].Floats())}}};
  };
  layer.stand_in = [](const Call& c) {
    std::ranges::copy(c.in[0].Bytes(), c.out[0].Bytes().begin());
  };
  layer.define = [dims = with_rows(0)](const Definition& d) {
    return weft_define_static_reshape(d.subgraph, dims.size(), dims.data(), d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer UnaryLayer(weft_unary_operator function) {
  Layer layer = {.input_stride = true, .output_stride = true, .in_place = true};
  layer.draw = DrawRows;
  layer.reference = [=](const Arrays& in) -> Expected {
    Doubles values = reference::Widen(in[0].Elements());
    for (double& x : values) x = reference::Unary(function, x);
    return {{{in[0].dims(), values}}};
  };
  layer.create = [=](Call& c) { return weft_create_unary(kF32, function, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_unary(c.op, c.in[0].rows(), c.in[0].channels(), c.in[0].stride(),
                              c.out[0].stride(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_unary(c.op, c.in[0].data(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_unary(d.subgraph, function, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer BinaryLayer(weft_binary_operator function) {
  Layer layer = {.tolerance = 1e-7, .in_place = true};
  layer.draw = [](Random& random, size_t rows) -> Arrays {
    Dims dims = RowDims(random, rows, DrawChannels(random));
    while (CountElements(dims) < 2000 && dims.size() < WEFT_MAX_TENSOR_DIMS && random.Bits() % 4) {
      dims.insert(dims.begin(), random.Integer(1, 3));
    }
    return {RandomArray(random, DrawBroadcastable(random, dims)),
            RandomArray(random, DrawBroadcastable(random, dims), 0.5, 2)};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    Dims dims(std::max(in[0].dims().size(), in[1].dims().size()));
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const size_t first = FromEnd(in[0].dims(), axis);
      dims[dims.size() - 1 - axis] = first == 1 ? FromEnd(in[1].dims(), axis) : first;
    }
    Doubles values(CountElements(dims));
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = reference::Binary(function, BroadcastElement(in[0], dims, i),
                                    BroadcastElement(in[1], dims, i));
    }
    return {{{dims, values}}};
  };
  layer.create = [=](Call& c) { return weft_create_binary(kF32, function, 0, &c.op); };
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
  Layer layer = {.tolerance = 5e-6, .input_stride = true, .output_stride = true, .in_place = true};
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
  layer.create = [=](Call& c) { return weft_create_norm(kF32, norm, groups, kEpsilon, 0, &c.op); };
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
  Layer layer = {.tolerance = 5e-7, .input_stride = true, .output_stride = true, .in_place = true};
  layer.draw = DrawRows;
  layer.reference = [](const Arrays& in) {
    return Expected{{MapRows(in[0], in[0].channels(),
                             [](Input row, size_t) { return reference::Softmax(row); })}};
  };
  layer.create = [](Call& c) { return weft_create_softmax(kF32, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_softmax(c.op, c.in[0].rows(), c.in[0].channels(), c.in[0].stride(),
                                c.out[0].stride(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_softmax(c.op, c.in[0].data(), c.out[0].data());
  };
  layer.define = [](const Definition& d) {
    return weft_define_softmax(d.subgraph, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer RowSumLayer() {
  Layer layer = {.tolerance = 5e-5, .input_stride = true};
  layer.draw = DrawRows;
  layer.reference = [](const Arrays& in) {
    return Expected{{MapRows(in[0], 1, [](Input row, size_t) {
      return Doubles{std::accumulate(row.begin(), row.end(), 0.0)};
    })}};
  };
  layer.create = [](Call& c) { return weft_create_row_sum(kF32, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_row_sum(c.op, c.in[0].rows(), c.in[0].channels(), c.in[0].stride(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_row_sum(c.op, c.in[0].data(), c.out[0].data());
  };
  layer.define = [](const Definition& d) {
    return weft_define_row_sum(d.subgraph, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer RopeLayer(weft_datatype type, uint32_t flags) {
  Layer layer = {.type = type, .tolerance = type == kF16 ? 5e-4 : 2e-7, .in_place = true};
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
  layer.create = [=](Call& c) { return weft_create_rope(type, flags, &c.op); };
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
    return Arrays{DrawIndices(random, rows, 1 << 20)};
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
    return weft_create_rope_table(kF32, channels, frequencies.data(), magnitude, 0, &c.op);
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
