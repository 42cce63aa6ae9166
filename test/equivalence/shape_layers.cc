#include <algorithm>
#include <numeric>

#include "test/equivalence/drawing.h"

namespace weft {
namespace {

using reference::Input;

Layer ExactLayer(weft_datatype type) {
  return {.type = type, .takes_halves = false, .tolerance = 0};
}

// Values that every type holds.
Array DrawData(Random& random, const Dims& dims, weft_datatype type) {
  return RandomArray(random, dims, 0, 250, type);
}

// The output of the shape `dims` whose elements are value(index).
Expected Tabulate(const Dims& dims, const std::function<double(Dims)>& value) {
  Doubles values;
  ForEachIndex(dims, [&](const Dims& index) { values.push_back(value(index)); });
  return {{{dims, values}}};
}

}  // namespace

Layer GatherLayer(weft_datatype type) {
  Layer layer = ExactLayer(type);
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    Dims dims = {random.Integer(1, 40), random.Integer(1, 130), random.Integer(1, 3)};
    dims.resize(random.Integer(1, 3));
    return {DrawData(random, dims, type),
            DrawIndices(random, Coin(random) ? Dims{rows} : Dims{rows, 2}, dims[0])};
  };
  layer.reference = [](const Arrays& in) {
    return LookUp(in[0].Floats(), {in[0].dims().begin() + 1, in[0].dims().end()}, in[1]);
  };
  layer.create = [=](Call& c) { return weft_create_gather(type, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    const size_t rows = c.in[0].dims()[0];
    return weft_reshape_gather(c.op, rows, c.in[0].size() / rows, c.in[1].size(), c.pool);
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
  Layer layer = ExactLayer(type);
  layer.num_outputs = channels.size();
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    const size_t total = std::reduce(channels.begin(), channels.end());
    return {DrawData(random, RowDims(random, rows, total), type)};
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
  Layer layer = ExactLayer(type);
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{DrawData(random, RowDims(random, rows, row_size), type)};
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

Layer SliceLayer(weft_datatype type, const Offsets& offsets, const Dims& sizes) {
  const size_t rank = sizes.size();
  Layer layer = ExactLayer(type);
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    Dims dims = DrawShape(random, rank, rows);
    for (size_t i = 0; i < rank; ++i) {
      dims[i] = std::max<size_t>(dims[i], offsets[i] < 0 ? -offsets[i] : offsets[i] + sizes[i]);
    }
    return {DrawData(random, dims, type)};
  };
  layer.reference = [=](const Arrays& in) {
    const std::vector<float> input = in[0].Floats();
    Dims starts(rank);
    Dims dims = in[0].dims();
    for (size_t i = 0; i < rank; ++i) {
      starts[i] = offsets[i] < 0 ? dims[i] + offsets[i] : offsets[i];
      dims[i] = sizes[i] == 0 ? dims[i] - starts[i] : sizes[i];
    }
    return Tabulate(dims, [&](Dims index) {
      for (size_t i = 0; i < rank; ++i) index[i] += starts[i];
      return input[OffsetOf(in[0].dims(), index)];
    });
  };
  layer.create = [=](Call& c) {
    return weft_create_slice(type, rank, offsets.data(), sizes.data(), 0, &c.op);
  };
  UseAnyShape(layer, weft_reshape_slice, weft_setup_slice);
  layer.define = [=](const Definition& d) {
    return weft_define_static_slice(d.subgraph, rank, offsets.data(), sizes.data(), d.in[0],
                                    d.out[0], 0);
  };
  return layer;
}

Layer TransposeLayer(weft_datatype type, const Dims& permutation) {
  const size_t rank = permutation.size();
  Layer layer = ExactLayer(type);
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{DrawData(random, DrawShape(random, rank, rows), type)};
  };
  layer.reference = [=](const Arrays& in) {
    const std::vector<float> input = in[0].Floats();
    Dims dims;
    for (const size_t axis : permutation) dims.push_back(in[0].dims()[axis]);
    Dims source(rank);
    return Tabulate(dims, [&](const Dims& index) {
      for (size_t i = 0; i < rank; ++i) source[permutation[i]] = index[i];
      return input[OffsetOf(in[0].dims(), source)];
    });
  };
  layer.create = [=](Call& c) {
    return weft_create_transpose(type, rank, permutation.data(), 0, &c.op);
  };
  UseAnyShape(layer, weft_reshape_transpose, weft_setup_transpose);
  layer.define = [=](const Definition& d) {
    return weft_define_static_transpose(d.subgraph, rank, permutation.data(), d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer ConcatenateLayer(weft_datatype type, size_t rank, int32_t axis, size_t inputs) {
  const size_t along = (axis + rank) % rank;
  Layer layer = ExactLayer(type);
  layer.draw = [=](Random& random, size_t rows) {
    Arrays parts;
    for (Dims dims = DrawShape(random, rank, rows); parts.size() < inputs;) {
      parts.push_back(DrawData(random, dims, type));
      dims[along] = random.Integer(0, 4);
    }
    return parts;
  };
  layer.reference = [=](const Arrays& in) {
    std::vector<std::vector<float>> parts;
    Dims dims = in[0].dims();
    dims[along] = 0;
    for (const Array& part : in) {
      parts.push_back(part.Floats());
      dims[along] += part.dims()[along];
    }
    return Tabulate(dims, [&](Dims index) {
      size_t part = 0;
      for (; index[along] >= in[part].dims()[along]; ++part) index[along] -= in[part].dims()[along];
      return parts[part][OffsetOf(in[part].dims(), index)];
    });
  };
  layer.create = [=](Call& c) { return weft_create_concatenate(type, axis, inputs, 0, &c.op); };
  layer.reshape = [=](const Call& c) {
    size_t dims[WEFT_MAX_NODE_INPUTS * WEFT_MAX_TENSOR_DIMS];
    for (size_t i = 0; i < inputs; ++i) std::ranges::copy(c.in[i].dims(), dims + i * rank);
    return weft_reshape_concatenate(c.op, rank, dims, c.pool);
  };
  layer.setup = [](const Call& c) {
    const void* parts[WEFT_MAX_NODE_INPUTS];
    std::ranges::transform(c.in, parts, &Array::data);
    return weft_setup_concatenate(c.op, parts, c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_concatenate(d.subgraph, axis, inputs, d.in.data(), d.out[0], 0);
  };
  return layer;
}

Layer PadLayer(weft_datatype type, const Dims& before, const Dims& after, float value) {
  const size_t rank = before.size();
  Layer layer = ExactLayer(type);
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{DrawData(random, DrawShape(random, rank, rows), type)};
  };
  layer.reference = [=](const Arrays& in) {
    const std::vector<float> input = in[0].Floats();
    Dims dims = in[0].dims();
    for (size_t i = 0; i < rank; ++i) dims[i] += before[i] + after[i];
    return Tabulate(dims, [&](Dims index) {
      for (size_t i = 0; i < rank; ++i) {
        if ((index[i] -= before[i]) >= in[0].dims()[i]) return value;
      }
      return input[OffsetOf(in[0].dims(), index)];
    });
  };
  layer.create = [=](Call& c) {
    return weft_create_constant_pad(type, rank, before.data(), after.data(), value, 0, &c.op);
  };
  UseAnyShape(layer, weft_reshape_constant_pad, weft_setup_constant_pad);
  layer.define = [=](const Definition& d) {
    return weft_define_static_constant_pad(d.subgraph, rank, before.data(), after.data(), value,
                                           d.in[0], d.out[0], 0);
  };
  return layer;
}

}  // namespace weft
