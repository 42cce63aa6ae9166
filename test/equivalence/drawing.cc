#include "test/equivalence/drawing.h"

#include <numeric>

namespace weft {

Dims RowDims(Random& random, size_t rows, size_t channels) {
  const size_t outer = std::gcd(rows, random.Integer(1, 6));
  return outer == 1 ? Dims{rows, channels} : Dims{outer, rows / outer, channels};
}

size_t DrawChannels(Random& random) { return random.Integer(1, random.Bits() % 4 ? 70 : 1200); }

Arrays DrawRows(Random& random, size_t rows) {
  return {RandomArray(random, RowDims(random, rows, DrawChannels(random)), -4, 4)};
}

Dims DrawShape(Random& random, size_t rank, size_t rows) {
  Dims dims(rank);
  for (size_t& dim : dims) dim = random.Integer(1, rank > 4 ? 2 : 3);
  dims[random.Bits() % rank] = random.Integer(1, 80);
  dims[random.Bits() % rank] = rows;
  return dims;
}

Array DrawIndices(Random& random, const Dims& dims, size_t limit) {
  Array indices(weft_datatype_int32, dims);
  for (int32_t& index : indices.Elements<int32_t>()) {
    index = static_cast<int32_t>(random.Integer(0, limit - 1));
  }
  return indices;
}

Dims DrawBroadcastable(Random& random, Dims dims) {
  if (Coin(random)) return dims;
  for (size_t& dim : dims) dim = random.Bits() % 3 == 0 ? 1 : dim;
  return {dims.begin() + random.Integer(0, dims.size()) * (random.Bits() % 2), dims.end()};
}

Dims WithChannels(Dims dims, size_t channels) {
  dims.back() = channels;
  return dims;
}

Dims BroadcastDims(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return BroadcastDims(b, a);
  Dims dims = a;
  for (size_t i = 1; i <= b.size(); ++i) {
    if (dims.end()[-i] == 1) dims.end()[-i] = b.end()[-i];
  }
  return dims;
}

void ForEachIndex(const Dims& dims, const std::function<void(const Dims&)>& body) {
  Dims index(dims.size());
  for (size_t left = CountElements(dims); left > 0; --left) {
    body(index);
    for (size_t axis = dims.size(); axis-- > 0 && ++index[axis] == dims[axis];) index[axis] = 0;
  }
}

size_t OffsetOf(const Dims& dims, const Dims& index) {
  size_t offset = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    offset = offset * dims[axis] + (dims[axis] == 1 ? 0 : index[index.size() - dims.size() + axis]);
  }
  return offset;
}

Expected::Output MapRows(const Array& input, size_t channels,
                         const std::function<Doubles(reference::Input, size_t)>& function) {
  const std::vector<float> values = input.Floats();
  Expected::Output output = {WithChannels(input.dims(), channels)};
  for (size_t row = 0; row < input.rows(); ++row) {
    const Doubles part = function({&values[row * input.channels()], input.channels()}, row);
    output.values.insert(output.values.end(), part.begin(), part.end());
  }
  return output;
}

Expected LookUp(reference::Input table, const Dims& entry, const Array& indices) {
  const size_t size = CountElements(entry);
  Expected::Output output = {indices.dims()};
  output.dims.insert(output.dims.end(), entry.begin(), entry.end());
  for (const int32_t index : indices.Elements<int32_t>()) {
    const reference::Input values = table.subspan(index * size, size);
    output.values.insert(output.values.end(), values.begin(), values.end());
  }
  return {{output}};
}

void UseStridedRows(Layer& layer, decltype(weft_reshape_unary)* reshape,
                    decltype(weft_setup_unary)* setup) {
  layer.input_stride = layer.output_stride = true;
  layer.reshape = [=](const Call& c) {
    return reshape(c.op, c.in[0].rows(), c.in[0].channels(), c.in[0].stride(), c.out[0].stride(),
                   c.pool);
  };
  layer.setup = [=](const Call& c) { return setup(c.op, c.in[0].data(), c.out[0].data()); };
}

void UseAnyShape(Layer& layer, decltype(weft_reshape_slice)* reshape,
                 decltype(weft_setup_slice)* setup) {
  layer.reshape = [=](const Call& c) {
    return reshape(c.op, c.in[0].dims().size(), c.in[0].dims().data(), c.pool);
  };
  layer.setup = [=](const Call& c) { return setup(c.op, c.in[0].data(), c.out[0].data()); };
}

}  // namespace weft
