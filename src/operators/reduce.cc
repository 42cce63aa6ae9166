// Neighbouring axes that are all reduced, or all kept, count as one. The innermost of those is
// contiguous, and decides whether vectors run along the reduction or across outputs.
#include "src/microkernels/reduce.h"

#include <cmath>
#include <cstring>

#include "src/microkernels/elementwise.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/shapes/copy_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "reduce";

// Some axes of a dense tensor, innermost first.
class AxisList {
 public:
  void Add(size_t extent, size_t stride) {
    count_ *= extent;
    if (rank_ > 0 && extents_[rank_ - 1] * strides_[rank_ - 1] == stride) {
      extents_[rank_ - 1] *= extent;
      return;
    }
    extents_[rank_] = extent;
    strides_[rank_++] = stride;
  }

  size_t count() const { return count_; }
  size_t inner_extent() const { return extents_[0]; }
  size_t inner_stride() const { return strides_[0]; }

  size_t Offset(size_t index) const {
    size_t offset = 0;
    size_t axis = 0;
    for (; axis + 1 < rank_; index /= extents_[axis++]) {
      offset += index % extents_[axis] * strides_[axis];
    }
    return offset + index * strides_[axis];
  }

 private:
  size_t rank_ = 0;
  size_t count_ = 1;
  PerAxis<size_t> extents_ = {1};
  PerAxis<size_t> strides_ = {1};
};

struct Axes {
  Axes(const Tensor& input, uint32_t reduced_axes) {
    size_t stride = 1;
    for (size_t axis = input.shape.rank(); axis-- > 0;) {
      const size_t extent = input.shape[axis];
      if (extent != 1) ((reduced_axes >> axis & 1) != 0 ? reduced : kept).Add(extent, stride);
      stride *= axis + 1 == input.shape.rank() ? input.row_stride : extent;
    }
  }

  bool along_rows() const { return reduced.inner_stride() == 1 && reduced.count() != 1; }

  AxisList kept;
  AxisList reduced;
};

class Reduce : public Op {
 public:
  Reduce(weft_reduce_operator function, std::span<const int64_t> axes, bool keeps_dims)
      : Op(kName), function_(function), axes_(axes.begin(), axes.end()), keeps_dims_(keeps_dims) {}

  weft_datatype OutputType(size_t /*output*/, weft_datatype datatype) const override {
    return function_ == weft_reduce_argmax ? weft_datatype_int32 : datatype;
  }

  Plan Reshape(const Step& step) const override {
    const Tensor& input = step.In(0);
    input.RequireType(weft_datatype_fp32, "the input");
    const uint32_t reduced = ReducedAxes(input.shape);
    PerAxis<size_t> dims = {};
    size_t rank = 0;
    for (size_t axis = 0; axis < input.shape.rank(); ++axis) {
      if ((reduced >> axis & 1) == 0) {
        dims[rank++] = input.shape[axis];
      } else if (keeps_dims_) {
        dims[rank++] = 1;
      }
    }
    step.ShapeOutput(Shape(rank, dims.data()), 0, OutputType(0, weft_datatype_fp32));

    const Axes axes(input, reduced);
    const size_t terms = axes.reduced.count();
    Require(terms > 0 || function_ == weft_reduce_sum, "the reduced axes of the shape ",
            input.shape, " are empty");
    Require(terms <= INT32_MAX || function_ != weft_reduce_argmax, "int32 cannot index ", terms,
            " values");
    const size_t copied = NeedsCopy(input, reduced) ? input.DenseBytes() : 0;
    const size_t outputs = axes.kept.count();
    const size_t parts = axes.along_rows() ? outputs : DivideRoundUp(outputs, kColumnBlock);
    const size_t tasks = step.TasksFor(parts, input.shape.elements() / 4 + outputs);
    // Narrow strips of columns are slow to read.
    return {.tasks = {TasksToCopy(step, copied),
                      axes.along_rows() ? tasks : std::min(tasks, step.threads)},
            .scratch_bytes = copied,
            .worker_scratch_bytes = kMaxColumns * sizeof(float)};
  }

  void Run(const Step& step, const Task& task) const override {
    Tensor input = step.In(0);
    const uint32_t reduced = ReducedAxes(input.shape);
    if (NeedsCopy(input, reduced)) {
      input.Reshape(input.shape);
      input.data = step.scratch;
    }
    if (task.phase == 0) {
      return CopyShare(kernels(), task, input.datatype, input.shape.dims(), Corner(step.In(0)),
                       Corner(input));
    }
    const Axes axes(input, reduced);
    if (axes.reduced.count() == 0) {
      const Range share = task.Share(axes.kept.count());
      std::fill_n(step.Out().As<float>() + share.begin, share.size(), 0.0F);
    } else if (axes.along_rows()) {
      ReduceAlongRows(axes, input.As<float>(), step.Out(), task);
    } else {
      ReduceDownColumns(axes, input.As<float>(), step.Out(), task);
    }
  }

 private:
  static constexpr size_t kColumnBlock = 16;
  static constexpr size_t kMaxColumns = 4096;
  // Sums of longer runs continue in f64, and argmax searches one run alone.
  static constexpr size_t kMaxRun = 8192;

  uint32_t ReducedAxes(const Shape& shape) const {
    uint32_t bits = 0;
    for (const int64_t axis : axes_) {
      const uint32_t bit = 1U << RequireAxis(axis, shape);
      Require((bits & bit) == 0, "axis ", axis, " is reduced twice");
      bits |= bit;
    }
    return bits;
  }

  // Gaps between rows must not change the order of a sum, so they may only follow a whole run.
  static bool NeedsCopy(const Tensor& input, uint32_t reduced) {
    if (input.dense()) return false;
    const Axes dense(FloatTensor(input.shape), reduced);
    const size_t run = (dense.along_rows() ? dense.reduced : dense.kept).inner_extent();
    return run != input.shape.channels() || run == 1;
  }

  // Calls body(index of the first term, terms, their number).
  static void ForEachRun(const AxisList& reduced, const float* input, const auto& body) {
    const size_t extent = reduced.inner_extent();
    for (size_t first = 0; first < reduced.count(); first += extent) {
      const float* row = input + (first == 0 ? 0 : reduced.Offset(first));
      for (size_t i = 0; i < extent; i += kMaxRun) {
        body(first + i, row + i * reduced.inner_stride(), std::min(kMaxRun, extent - i));
      }
    }
  }

  void ReduceAlongRows(const Axes& axes, const float* input, const Tensor& output,
                       const Task& task) const {
    const Range share = task.Share(axes.kept.count());
    for (size_t i = share.begin; i < share.end; ++i) {
      const float* terms = input + axes.kept.Offset(i);
      if (function_ == weft_reduce_sum || function_ == weft_reduce_mean) {
        output.As<float>()[i] = Total(axes.reduced, terms);
      } else {
        FindPeak(axes.reduced, terms, output, i);
      }
    }
  }

  float Total(const AxisList& reduced, const float* input) const {
    double sum = 0;
    ForEachRun(reduced, input, [&](size_t /*first*/, const float* terms, size_t count) {
      sum += kernels().reduce.sum(count, terms);
    });
    return static_cast<float>(function_ == weft_reduce_mean ? sum / reduced.count() : sum);
  }

  void FindPeak(const AxisList& reduced, const float* input, const Tensor& output,
                size_t place) const {
    float peak = 0;
    size_t peak_first = 0;
    std::span<const float> peak_run;
    ForEachRun(reduced, input, [&](size_t first, const float* terms, size_t count) {
      const float largest = kernels().reduce.maximum(count, terms);
      if (first > 0 && (largest <= peak || std::isnan(peak))) return;
      peak = largest;
      peak_first = first;
      peak_run = {terms, count};
    });
    if (function_ == weft_reduce_max) {
      output.As<float>()[place] = peak;
    } else {
      output.As<int32_t>()[place] =
          peak_first + kernels().reduce.find_equal(peak_run.size(), peak_run.data(), peak);
    }
  }

  void ReduceDownColumns(const Axes& axes, const float* input, const Tensor& output,
                         const Task& task) const {
    const bool indexes = function_ == weft_reduce_argmax;
    const bool sums = function_ == weft_reduce_sum || function_ == weft_reduce_mean;
    const ReduceKernels& reduce = kernels().reduce;
    const ColumnKernel fold = sums      ? reduce.column_sums
                              : indexes ? reduce.column_argmaxima
                                        : reduce.column_maxima;
    const size_t width = axes.kept.inner_extent();
    const Range share = task.ShareInBlocks(axes.kept.count(), kColumnBlock);
    for (size_t i = share.begin, columns = 0; i < share.end; i += columns) {
      columns = std::min({kMaxColumns, width - i % width, share.end - i});
      float* results = indexes ? reinterpret_cast<float*>(task.scratch) : output.As<float>() + i;
      int32_t* indices = output.As<int32_t>() + i;
      std::memset(indices, 0, columns * sizeof(*indices));  // Sums start from these zeros too.
      if (!sums) std::fill_n(results, columns, -INFINITY);
      ForEachRun(
          axes.reduced, input + axes.kept.Offset(i),
          [&](size_t first, const float* terms, size_t rows) {
            fold(rows, columns, {terms, axes.reduced.inner_stride()}, results, indices, first);
          });
      if (function_ != weft_reduce_mean) continue;
      const auto count = static_cast<float>(axes.reduced.count());
      const OutputRows divisors = {reinterpret_cast<float*>(task.scratch), 0};
      kernels().elementwise.spread(1, columns, {&count, 0}, {}, divisors);
      kernels().elementwise.binary[weft_binary_divide](1, columns, {results, 0}, divisors,
                                                       {results, 0});
    }
  }

  const weft_reduce_operator function_;
  const Vector<int64_t> axes_;
  const bool keeps_dims_;
};

}  // namespace

OpPtr weft::MakeReduce(weft_reduce_operator function, size_t num_axes, const int64_t* axes,
                       uint32_t flags) {
  RequireFlags(flags, WEFT_FLAG_KEEP_DIMS);
  RequireEnum(function, weft_reduce_argmax + 1, "reduction");
  Require(num_axes > 0 && num_axes <= WEFT_MAX_TENSOR_DIMS, "a reduction has 1 to ",
          WEFT_MAX_TENSOR_DIMS, " axes, not ", num_axes);
  return MakeShared<Reduce>(function, std::span(&Deref(axes, "axes"), num_axes), flags != 0);
}

weft_status weft_create_reduce(weft_datatype datatype, weft_reduce_operator function,
                               size_t num_axes, const int64_t* axes, uint32_t flags,
                               weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeReduce(function, num_axes, axes, flags); });
}

weft_status weft_reshape_reduce(weft_operator_t op, size_t num_dims, const size_t* input_dims,
                                pthreadpool_t pool) {
  return ReshapeTensor(op, kName, num_dims, input_dims, pool);
}

weft_status weft_setup_reduce(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kName, {input}, output);
}
