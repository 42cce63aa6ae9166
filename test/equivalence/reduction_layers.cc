#include <algorithm>
#include <numeric>

#include "test/equivalence/drawing.h"

namespace weft {
namespace {

using reference::Input;

// Few distinct values, so that there are ties.
Array DrawTied(Random& random, const Dims& dims) {
  std::vector<float> values = random.Floats(CountElements(dims), -30, 30);
  for (float& value : values) value = std::round(value) / 8;
  return Array::Of(dims, values);
}

bool IsLarger(double a, double b) { return std::isnan(a) ? !std::isnan(b) : a > b; }

double Reduce(weft_reduce_operator function, const Doubles& terms) {
  const double sum = std::accumulate(terms.begin(), terms.end(), 0.0);
  if (function == weft_reduce_sum) return sum;
  if (function == weft_reduce_mean) return sum / terms.size();
  const auto peak = std::ranges::min_element(terms, IsLarger);
  return function == weft_reduce_max ? *peak : peak - terms.begin();
}

Doubles Sorted(Input row, Input addend) {
  std::vector<float> sorted(row.begin(), row.end());
  std::ranges::sort(sorted);
  std::ranges::transform(sorted, addend, sorted.begin(), std::plus());
  return reference::Widen(sorted);
}

weft_status ReshapeSorter(void* /*context*/, const weft_tensor* inputs, weft_tensor* outputs,
                          weft_custom_plan* plan) {
  const size_t channels = inputs[0].dims[1];
  outputs[1].num_dims = 1;
  plan->tasks = 2 * plan->threads;
  plan->scratch_bytes = channels * sizeof(float);
  return inputs[0].datatype == kF32 && inputs[1].datatype == kF32 ? weft_status_success
                                                                  : weft_status_invalid_parameter;
}

// The second output is each row's least value.
void RunSorter(void* /*context*/, const weft_tensor* inputs, const weft_tensor* outputs,
               const weft_custom_task* task) {
  const std::span sorted(static_cast<float*>(task->scratch), inputs[0].dims[1]);
  for (size_t row = task->index; row < inputs[0].dims[0]; row += task->count) {
    const auto row_of = [&](const weft_tensor& tensor) {
      return static_cast<float*>(tensor.data) + row * tensor.row_stride;
    };
    std::copy_n(row_of(inputs[0]), sorted.size(), sorted.begin());
    std::ranges::sort(sorted);
    std::transform(sorted.begin(), sorted.end(), row_of(inputs[1]), row_of(outputs[0]),
                   std::plus());
    static_cast<float*>(outputs[1].data)[row] = sorted[0];
  }
}

}  // namespace

Layer ReduceLayer(weft_reduce_operator function, size_t rank, const Offsets& axes, uint32_t flags) {
  const auto reduces = [=](size_t axis) {
    return std::ranges::any_of(axes, [&](int64_t each) { return (each + rank) % rank == axis; });
  };
  const bool adds = function == weft_reduce_sum || function == weft_reduce_mean;
  Layer layer = {.type = function == weft_reduce_argmax ? weft_datatype_int32 : kF32,
                 .tolerance = adds ? 5e-5 : 0};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    Dims dims = DrawShape(random, rank, rows);
    for (size_t axis = 0; axis < rank; ++axis) {
      if (dims[axis] == 0 && reduces(axis) && function != weft_reduce_sum) dims[axis] = 1;
    }
    return {adds ? RandomArray(random, dims) : DrawTied(random, dims)};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    Dims kept = in[0].dims();
    Expected::Output output;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (reduces(axis)) kept[axis] = 1;
      if (!reduces(axis) || flags != 0) output.dims.push_back(kept[axis]);
    }
    std::vector<Doubles> terms(CountElements(kept));
    const float* next = in[0].As<float>();
    ForEachIndex(in[0].dims(),
                 [&](const Dims& index) { terms[OffsetOf(kept, index)].push_back(*next++); });
    for (const Doubles& each : terms) output.values.push_back(Reduce(function, each));
    return {{output}};
  };
  layer.create = [=](Call& c) {
    return weft_create_reduce(c.type, function, axes.size(), axes.data(), flags, &c.op);
  };
  UseAnyShape(layer, weft_reshape_reduce, weft_setup_reduce);
  layer.define = [=](const Definition& d) {
    return weft_define_static_reduce(d.subgraph, function, axes.size(), axes.data(), d.in[0],
                                     d.out[0], flags);
  };
  return layer;
}

Layer TopKLayer(size_t k) {
  Layer layer = {
      .later_type = weft_datatype_int32, .num_outputs = 2, .tolerance = 0, .input_stride = true};
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{DrawTied(random, RowDims(random, rows, k - 1 + DrawChannels(random)))};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    const Expected::Output indices = MapRows(in[0], k, [=](Input row, size_t) {
      std::vector<size_t> order(row.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, IsLarger, [&](size_t i) { return row[i]; });
      return Doubles(order.begin(), order.begin() + k);
    });
    Expected::Output values = indices;
    for (size_t i = 0; i < values.values.size(); ++i) {
      values.values[i] =
          in[0].As<float>()[i / k * in[0].channels() + static_cast<size_t>(indices.values[i])];
    }
    return {{values, indices}};
  };
  layer.create = [=](Call& c) { return weft_create_top_k(c.type, k, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_top_k(c.op, c.in[0].rows(), c.in[0].channels(), c.in[0].stride(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_top_k(c.op, c.in[0].data(), c.out[0].data(), c.out[1].As<int32_t>());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_top_k(d.subgraph, k, d.in[0], d.out[0], d.out[1], 0);
  };
  return layer;
}

Layer CustomLayer() {
  Layer layer = {.takes_halves = false, .num_outputs = 2, .tolerance = 0};
  layer.draw = [](Random& random, size_t rows) -> Arrays {
    const Dims dims = {rows, random.Integer(1, 50)};
    return {DrawTied(random, dims), DrawTied(random, dims)};
  };
  layer.reference = [](const Arrays& in) -> Expected {
    const size_t channels = in[0].channels();
    const auto sort = [&](Input row, size_t i) {
      return Sorted(row, in[1].Elements().subspan(i * channels, channels));
    };
    const auto least = [](Input row, size_t) { return Doubles{std::ranges::min(row)}; };
    return {{MapRows(in[0], channels, sort), {{in[0].rows()}, MapRows(in[0], 1, least).values}}};
  };
  layer.stand_in = [reference = layer.reference](const Call& c) {
    const Expected expected = reference(c.in);
    for (const size_t i : {0, 1})
      std::ranges::copy(expected.outputs[i].values, c.out[i].As<float>());
  };
  layer.define = [](const Definition& d) {
    const weft_custom_params params = {"sorter", nullptr, ReshapeSorter, RunSorter};
    return weft_define_custom(d.subgraph, &params, 2, d.in.data(), 2, d.out.data(), 0);
  };
  return layer;
}

}  // namespace weft
