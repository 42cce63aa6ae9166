#include <algorithm>
#include <memory>

#include "src/quantization/format.h"
#include "test/equivalence/drawing.h"

namespace weft {
namespace {

std::shared_ptr<WeightsOwner> Pack(weft_datatype type, const EncodedMatrix& matrix, size_t depth) {
  auto weights = std::make_shared<WeightsOwner>();
  Check(weft_pack_weights(type, type, matrix.values.size() / depth, depth, matrix.bytes.data(), 0,
                          Pool(2), weights->out()));
  return weights;
}

// The reference for products with packed weights.
struct Product {
  Product(weft_datatype type, const EncodedMatrix& matrix, size_t channels, uint32_t flags)
      : weight_type(type),
        depth(channels),
        rounds(GetFormat(type).quantized() && flags != WEFT_FLAG_PRECISE),
        weights(rounds ? ValuesAgainstInt8(type, matrix, depth) : matrix.values) {}

  Array DrawInput(Random& random, const Dims& dims) const {
    const std::vector<float> input = random.Floats(CountElements(dims));
    return Array::Of(dims, rounds ? reference::AvoidInt8Ties(weight_type, input, depth) : input);
  }

  Doubles Of(reference::Input input) const {
    return reference::MatrixProduct(rounds ? reference::RoundToInt8Blocks(weight_type, input, depth)
                                           : reference::Widen(input),
                                    weights, depth)
        .values;
  }

  weft_datatype weight_type;
  size_t depth;
  bool rounds;
  std::vector<float> weights;
};

Expected MixExperts(const std::vector<Product>& experts, const Arrays& in) {
  const size_t depth = experts[0].depth;
  const size_t columns = experts[0].weights.size() / depth;
  const size_t active = in[1].channels();
  const bool mixed = in[3].present();
  const Dims dims = mixed ? Dims{in[1].rows(), columns} : Dims{in[1].rows(), active, columns};
  Doubles output(CountElements(dims));
  for (size_t choice = 0; choice < in[1].size(); ++choice) {
    const auto expert = static_cast<size_t>(in[1].As<int32_t>()[choice]);
    if (expert >= experts.size()) continue;
    const size_t row = in[0].dims().size() == 2 ? choice / active : choice;
    const Doubles sums = experts[expert].Of(in[0].Elements().subspan(row * depth, depth));
    for (size_t i = 0; i < columns; ++i) {
      output[(mixed ? choice / active : choice) * columns + i] +=
          (sums[i] + (in[2].present() ? in[2].As<float>()[expert * columns + i] : 0)) *
          (mixed ? in[3].As<float>()[choice] : 1);
    }
  }
  return {{{dims, output}}};
}

Dims BatchOf(const Array& array) { return {array.dims().begin(), array.dims().end() - 2}; }

Dims Matrices(Dims batch, size_t rows, size_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

// The extents of a [m, k] and b [k, n].
struct MatrixSizes {
  MatrixSizes(const Arrays& in, bool transposed)
      : m(in[0].dims().end()[-2]),
        k(in[0].channels()),
        n(in[1].dims().end()[transposed ? -2 : -1]) {}

  size_t m, k, n;
};

Expected MultiplyBatches(const Arrays& in, bool transposed) {
  const MatrixSizes s(in, transposed);
  const Dims batch = BroadcastDims(BatchOf(in[0]), BatchOf(in[1]));
  Doubles output;
  ForEachIndex(batch, [&](const Dims& index) {
    const float* a = in[0].As<float>() + OffsetOf(BatchOf(in[0]), index) * s.m * s.k;
    const float* b = in[1].As<float>() + OffsetOf(BatchOf(in[1]), index) * s.k * s.n;
    for (size_t i = 0; i < s.m * s.n; ++i) {
      double sum = 0;
      const size_t row = i / s.n;
      const size_t column = i % s.n;
      for (size_t k = 0; k < s.k; ++k) {
        sum += double{a[row * s.k + k]} * b[transposed ? column * s.k + k : k * s.n + column];
      }
      output.push_back(sum);
    }
  });
  return {{{Matrices(batch, s.m, s.n), output}}};
}

}  // namespace

Layer FullyConnectedLayer(weft_datatype type, const EncodedMatrix& matrix, size_t depth,
                          const FullyConnectedOptions& options) {
  const auto weights = Pack(type, matrix, depth);
  const size_t columns = matrix.values.size() / depth;
  const Product product(type, matrix, depth, options.flags);
  Layer layer = {.parameters = {1}, .tolerance = 5e-5, .input_stride = true, .output_stride = true};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    return {product.DrawInput(random, RowDims(random, rows, depth)), options.bias};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    Doubles sums = product.Of(in[0].Elements());
    for (size_t i = 0; i < sums.size(); ++i) {
      if (in[1].present()) sums[i] += in[1].As<float>()[i % columns];
      sums[i] = std::clamp<double>(sums[i], options.min, options.max);
    }
    return {{{WithChannels(in[0].dims(), columns), sums}}};
  };
  layer.create = [=](Call& c) {
    return weft_create_fully_connected(c.type, c.in[0].stride(), c.out[0].stride(), *weights,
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

Layer ExpertsLayer(weft_datatype type, const std::vector<EncodedMatrix>& matrices, size_t depth,
                   const ExpertsOptions& options) {
  std::vector<std::shared_ptr<WeightsOwner>> owners;
  std::vector<Product> products;
  for (const EncodedMatrix& matrix : matrices) {
    owners.push_back(Pack(type, matrix, depth));
    products.emplace_back(type, matrix, depth, options.flags);
  }
  const auto handles = [=] {
    std::vector<weft_weights_t> list;
    list.reserve(owners.size());
    for (const auto& owner : owners) list.push_back(*owner);
    return list;
  };
  const size_t count = matrices.size();
  const size_t columns = matrices[0].values.size() / depth;
  Layer layer = {.parameters = {2, 3}, .tolerance = 5e-5};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    const size_t active = random.Integer(options.shared_input ? 1 : 2, 3);
    return {products[0].DrawInput(
                random, options.shared_input ? Dims{rows, depth} : Dims{rows, active, depth}),
            DrawIndices(random, {rows, active}, count),
            options.biased ? RandomArray(random, {count, columns}) : Array(),
            options.mixed ? RandomArray(random, {rows, active}) : Array()};
  };
  layer.reference = [=](const Arrays& in) { return MixExperts(products, in); };
  layer.create = [=](Call& c) {
    return weft_create_experts(c.type, count, handles().data(), options.flags, &c.op);
  };
  layer.reshape = [=](const Call& c) {
    const size_t active = c.in[1].channels();
    return weft_reshape_experts(c.op, c.in[1].rows(), active, options.shared_input ? 1 : active,
                                options.mixed ? 1 : 0, c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_experts(c.op, c.in[0].data(), c.in[1].As<int32_t>(), c.in[2].As<float>(),
                              c.in[3].As<float>(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_experts(d.subgraph, count, handles().data(), d.in[0], d.in[1], d.in[2],
                               d.in[3], d.out[0], options.flags);
  };
  return layer;
}

Layer EmbeddingLayer(weft_datatype type, const EncodedMatrix& matrix, size_t channels) {
  const auto weights = Pack(type, matrix, channels);
  const std::vector<float>& table = matrix.values;
  Layer layer = {.tolerance = 1e-7};
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{
        DrawIndices(random, Coin(random) ? Dims{rows} : Dims{rows, 2}, table.size() / channels)};
  };
  layer.reference = [=](const Arrays& in) { return LookUp(table, {channels}, in[0]); };
  layer.create = [=](Call& c) { return weft_create_embedding(c.type, *weights, 0, &c.op); };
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

Layer BatchMatrixMultiplyLayer(uint32_t flags) {
  Layer layer = {.tolerance = 2e-5};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    Dims batch(random.Integer(0, rows > 30 ? 1 : 3));
    for (size_t& dim : batch) dim = random.Integer(1, 3);
    const size_t k = random.Integer(0, Coin(random) ? 20 : 600);
    const size_t n = random.Integer(1, 70);
    const size_t m = rows > 30 ? rows + 100 : rows;  // Past a block of rows.
    const Dims b = DrawBroadcastable(random, batch);
    return {RandomArray(random, Matrices(DrawBroadcastable(random, batch), m, k)),
            RandomArray(random, flags != 0 ? Matrices(b, n, k) : Matrices(b, k, n))};
  };
  layer.reference = [=](const Arrays& in) { return MultiplyBatches(in, flags != 0); };
  layer.create = [=](Call& c) { return weft_create_batch_matrix_multiply(c.type, flags, &c.op); };
  layer.reshape = [=](const Call& c) {
    const size_t rank = std::max(c.in[0].dims().size(), c.in[1].dims().size()) - 2;
    size_t batches[2][WEFT_MAX_TENSOR_DIMS];
    for (const size_t i : {0, 1}) {
      const Dims& dims = c.in[i].dims();
      std::fill_n(batches[i], rank, 1);
      std::copy_backward(dims.begin(), dims.end() - 2, batches[i] + rank);
    }
    const MatrixSizes s(c.in, flags != 0);
    return weft_reshape_batch_matrix_multiply(c.op, rank, batches[0], batches[1], s.m, s.k, s.n,
                                              c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_batch_matrix_multiply(c.op, c.in[0].data(), c.in[1].data(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_batch_matrix_multiply(d.subgraph, d.in[0], d.in[1], d.out[0], flags);
  };
  return layer;
}

}  // namespace weft
