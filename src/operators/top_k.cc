// A heap holds the best k so far. Vectors skip over the values that cannot enter it.
#include <bit>
#include <cmath>
#include <functional>

#include "src/microkernels/reduce.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr char kName[] = "top_k";

// Orders by value, and then by the lower index.
uint64_t KeyOf(const float* row, size_t index) {
  const auto bits = std::bit_cast<uint32_t>(row[index] + 0.0F);  // Both zeros are equal.
  const uint32_t rank = std::isnan(row[index]) ? UINT32_MAX : bits ^ (-(bits >> 31) | 1U << 31);
  return uint64_t{rank} << 32 | static_cast<uint32_t>(~index);
}

uint32_t IndexOf(uint64_t key) { return static_cast<uint32_t>(~key); }

// The root holds the least key.
void ReplaceRoot(std::span<uint64_t> heap, uint64_t key) {
  size_t place = 0;
  for (size_t child = 1; child < heap.size(); child = 2 * place + 1) {
    child += child + 1 < heap.size() && heap[child + 1] < heap[child] ? 1 : 0;
    if (key < heap[child]) break;
    heap[place] = heap[child];
    place = child;
  }
  heap[place] = key;
}

class TopK : public Op {
 public:
  explicit TopK(size_t k) : Op(kName), k_(k) {}

  weft_datatype OutputType(size_t output, weft_datatype datatype) const override {
    return output == 0 ? datatype : weft_datatype_int32;
  }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(weft_datatype_fp32, "the input");
    Require(k_ <= shape.channels(), "rows of the shape ", shape, " have fewer than ", k_,
            " values");
    Require(shape.channels() <= INT32_MAX, "int32 cannot index ", shape.channels(), " values");
    step.ShapeOutput(shape.WithChannels(k_));
    step.ShapeOutput(shape.WithChannels(k_), 1, weft_datatype_int32);
    return {.tasks = {step.TasksFor(shape.rows(), shape.elements() / 4 + shape.rows() * k_ * 100)},
            .worker_scratch_bytes = k_ * sizeof(uint64_t)};
  }

  void Run(const Step& step, const Task& task) const override {
    const std::span<uint64_t> best = {reinterpret_cast<uint64_t*>(task.scratch), k_};
    const Range rows = task.Share(step.In(0).shape.rows());
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const float* values = step.In(0).Floats()[row];
      Select(values, step.In(0).shape.channels(), best);
      for (size_t i = 0; i < k_; ++i) {
        step.Out(0).Floats()[row][i] = values[IndexOf(best[i])];
        step.Out(1).As<uint32_t>()[row * k_ + i] = IndexOf(best[i]);
      }
    }
  }

 private:
  void Select(const float* values, size_t count, std::span<uint64_t> best) const {
    for (size_t i = 0; i < k_; ++i) best[i] = KeyOf(values, i);
    std::ranges::make_heap(best, std::greater());
    for (size_t i = k_; i < count; ++i) {
      const float least = values[IndexOf(best[0])];
      if (std::isnan(least)) break;
      i += kernels().reduce.find_larger(count - i, values + i, least);
      if (i < count) ReplaceRoot(best, KeyOf(values, i));
    }
    std::ranges::sort_heap(best, std::greater());
  }

  const size_t k_;
};

}  // namespace

OpPtr weft::MakeTopK(size_t k, uint32_t flags) {
  RequireFlags(flags);
  Require(k > 0, "top-k needs a k of at least 1");
  return MakeShared<TopK>(k);
}

weft_status weft_create_top_k(weft_datatype datatype, size_t k, uint32_t flags,
                              weft_operator_t* op_out) {
  return CreateOperator(
      datatype, op_out, [&] { return MakeTopK(k, flags); }, 2);
}

weft_status weft_reshape_top_k(weft_operator_t op, size_t rows, size_t channels,
                               size_t input_stride, pthreadpool_t pool) {
  return ReshapeRows(op, kName, rows, channels, input_stride, std::nullopt, pool);
}

weft_status weft_setup_top_k(weft_operator_t op, const void* input, void* values,
                             int32_t* indices) {
  void* const outputs[] = {values, indices};
  return Guard([&] { Expect(op, kName).Setup({input}, std::span(outputs)); });
}
