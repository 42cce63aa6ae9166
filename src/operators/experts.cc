// A choice is one entry of the indices. Choices are sorted by expert, so that each expert
// multiplies one run of rows; their results then go back to the order of the indices.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "src/microkernels/elementwise.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/projection.h"

using namespace weft;

namespace {

constexpr char kName[] = "experts";

class Experts : public Op {
 public:
  explicit Experts(Vector<Projection> experts) : Op(kName), experts_(std::move(experts)) {}

  size_t inputs() const { return experts_[0].weights().input_channels; }
  size_t outputs() const { return experts_[0].weights().output_channels; }
  Shape BiasShape() const { return {experts_.size(), outputs()}; }

  Plan Reshape(const Step& step) const override {
    const Shape& indices = step.In(kIndices).shape;
    step.In(kIndices).RequireRank(weft_datatype_int32, 2, "the indices");
    const size_t rows = indices[0];
    const size_t active = indices[1];
    step.In(kInput).RequireFloats(
        HasSharedInput(step) ? Shape{rows, inputs()} : Shape{rows, active, inputs()}, "the input");
    step.In(kBias).RequireFloatsIfPresent(BiasShape(), "the bias");
    step.In(kMixture).RequireFloatsIfPresent(indices, "the mixture");
    step.ShapeOutput(step.In(kMixture).present() ? Shape{rows, outputs()}
                                                 : Shape{rows, active, outputs()});

    const size_t choices = indices.elements();
    const size_t panels = CheckedProduct(choices, experts_[0].weights().panels);
    return {.tasks = {1, step.TasksFor(rows, choices * inputs()),
                      step.TasksFor(panels, choices * experts_[0].Cycles(1)),
                      step.TasksFor(rows, choices * outputs())},
            .scratch_bytes = Sorted(step, experts_[0], experts_.size()).bytes,
            .worker_scratch_bytes =
                std::max(Projection::WorkerScratchBytes(), outputs() * sizeof(float))};
  }

  void CheckData(const Step& step) const override {
    if (step.In(kIndices).computed) return;
    for (size_t choice = 0; choice < step.In(kIndices).shape.elements(); ++choice) {
      Require(ExpertOf(step, choice) < experts_.size(), "the index ", IndexOf(step, choice),
              " is outside the ", experts_.size(), " experts");
    }
  }

  void Run(const Step& step, const Task& task) const override {
    const Sorted sorted(step, experts_[0], experts_.size());
    if (task.phase == 0) return Sort(step, sorted);
    if (task.phase == 2) return Multiply(step, sorted, task);
    const Range rows = task.Share(step.In(kIndices).shape[0]);
    for (size_t row = rows.begin; row < rows.end; ++row) {
      if (task.phase == 1) {
        Prepare(step, sorted, row);
      } else {
        Collect(step, sorted, row, {reinterpret_cast<float*>(task.scratch), 0});
      }
    }
  }

  Work WorkOf(const Step& step) const override {
    const Sorted sorted(step, experts_[0], experts_.size());
    Work work;
    for (size_t i = 0; i < experts_.size(); ++i)
      work += experts_[i].WorkOf(sorted.RowsOf(i).size());
    return work;
  }

  void AppendKernels(std::string& text) const override { experts_[0].AppendKernel(text); }

 private:
  enum Input { kInput, kIndices, kBias, kMixture };

  // The step's scratch. Choices out of range come after those of the last expert.
  struct Sorted {
    Sorted(const Step& step, const Projection& expert, size_t experts) {
      const size_t choices = step.In(kIndices).shape.elements();
      const auto take = [&]<class T>(T*& part, size_t count, size_t each = 1) {
        part = step.scratch == nullptr ? nullptr : reinterpret_cast<T*>(step.scratch + bytes);
        bytes += RoundUp(CheckedProduct(count, each * sizeof(T)), kCacheLine);
      };
      take(starts, experts + 3);
      take(places, choices);
      take(prepared.data, choices, prepared.stride = expert.prepared_row_bytes());
      take(results.data, choices, results.stride = expert.weights().output_channels);
    }

    Range RowsOf(size_t expert) const { return {starts[expert], starts[expert + 1]}; }

    size_t bytes = 0;
    size_t* starts;  // Of each expert's rows.
    size_t* places;  // The row of each choice.
    Rows<std::byte> prepared;
    OutputRows results;
  };

  static bool HasSharedInput(const Step& step) { return step.In(kInput).shape.rank() < 3; }

  static int32_t IndexOf(const Step& step, size_t choice) {
    const Tensor& indices = step.In(kIndices);
    const size_t active = indices.shape[1];
    return indices.As<int32_t>()[choice / active * indices.row_stride + choice % active];
  }

  size_t ExpertOf(const Step& step, size_t choice) const {
    return std::min<size_t>(static_cast<uint32_t>(IndexOf(step, choice)), experts_.size());
  }

  void Sort(const Step& step, const Sorted& sorted) const {
    const size_t choices = step.In(kIndices).shape.elements();
    const std::span<size_t> starts(sorted.starts, experts_.size() + 3);
    std::ranges::fill(starts, 0);
    // Two entries late, so that placing the choices moves each start to its own entry.
    for (size_t choice = 0; choice < choices; ++choice) ++starts[ExpertOf(step, choice) + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (size_t choice = 0; choice < choices; ++choice) {
      sorted.places[choice] = starts[ExpertOf(step, choice) + 1]++;
    }
  }

  void Prepare(const Step& step, const Sorted& sorted, size_t row) const {
    const size_t active = step.In(kIndices).shape[1];
    const size_t* places = sorted.places + row * active;
    const bool shared = HasSharedInput(step);
    for (size_t i = 0; i < active; ++i) {
      std::byte* prepared = sorted.prepared[places[i]];
      if (shared && i > 0) {
        std::memcpy(prepared, sorted.prepared[places[0]], sorted.prepared.stride);
      } else {
        experts_[0].Prepare(step.In(kInput).Floats()[shared ? row : row * active + i], prepared);
      }
    }
  }

  // Calls body(expert, rows) for each block of rows.
  void ForEachBlock(const Sorted& sorted, const auto& body) const {
    for (size_t expert = 0; expert < experts_.size(); ++expert) {
      const Range all = sorted.RowsOf(expert);
      const size_t blocks = DivideRoundUp(all.size(), Projection::kMaxBlockRows);
      for (size_t block = 0; block < blocks; ++block) {
        const Range rows = Projection::RowsOfBlock(all.size(), block, blocks);
        body(expert, Range{all.begin + rows.begin, all.begin + rows.end});
      }
    }
  }

  void Multiply(const Step& step, const Sorted& sorted, const Task& task) const {
    size_t total = 0;
    ForEachBlock(sorted, [&](size_t i, Range rows) { total += experts_[i].Cycles(rows.size()); });
    const Range share = task.Share(total);
    size_t earlier = 0;
    ForEachBlock(sorted, [&](size_t i, Range rows) {
      const Tensor& bias = step.In(kBias);
      const size_t cycles = experts_[i].Cycles(rows.size());
      experts_[i].Multiply({.prepared = sorted.prepared[rows.begin],
                            .rows = rows.size(),
                            .bias = bias.data == nullptr ? nullptr : bias.Floats()[i],
                            .output = sorted.results.From(rows.begin)},
                           share.Within(std::exchange(earlier, earlier + cycles), cycles),
                           rows.size(), task.scratch);
    });
  }

  void Collect(const Step& step, const Sorted& sorted, size_t row, OutputRows term) const {
    const ElementwiseKernels& elementwise = kernels().elementwise;
    const size_t active = step.In(kIndices).shape[1];
    const Tensor& mixture = step.In(kMixture);
    const size_t output_rows = mixture.present() ? 1 : active;
    const OutputRows output = step.Out().Floats().From(row * output_rows);
    for (size_t i = 0; i < output_rows; ++i) std::fill_n(output[i], outputs(), 0.0F);
    for (size_t i = 0; i < active; ++i) {
      const size_t place = sorted.places[row * active + i];
      if (place >= sorted.starts[experts_.size()]) continue;
      if (!mixture.present()) {
        std::copy_n(sorted.results[place], outputs(), output[i]);
        continue;
      }
      elementwise.spread(1, outputs(), mixture.Floats().From(row, i), {}, term);
      elementwise.binary[weft_binary_multiply](1, outputs(), sorted.results.From(place), term,
                                               term);
      elementwise.binary[weft_binary_add](1, outputs(), output, term, output);
    }
  }

  const Vector<Projection> experts_;
};

}  // namespace

OpPtr weft::MakeExperts(size_t num_experts, const weft_weights_t* experts, uint32_t flags) {
  Require(num_experts > 0, "there are no experts");
  Vector<Projection> projections;
  for (weft_weights_t weights : std::span(&Deref(experts, "experts"), num_experts)) {
    projections.emplace_back(weights, flags);
    const weft_weights& first = projections[0].weights();
    Require(&weights->kernels == &first.kernels && weights->shape() == first.shape(), "expert ",
            projections.size() - 1, " is ", weights->kernels.datatype, " ", weights->shape(),
            ", but expert 0 is ", first.kernels.datatype, " ", first.shape());
  }
  return MakeShared<Experts>(std::move(projections));
}

weft_status weft_create_experts(weft_datatype datatype, size_t num_experts,
                                const weft_weights_t* experts, uint32_t flags,
                                weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeExperts(num_experts, experts, flags); });
}

weft_status weft_reshape_experts(weft_operator_t op, size_t rows, size_t active,
                                 size_t inputs_per_row, int mixed, pthreadpool_t pool) {
  return Guard([&] {
    const auto& experts = static_cast<const Experts&>(Expect(op, kName).op());
    op->Reshape(
        {op->Activations(inputs_per_row == 1 ? Shape{rows, experts.inputs()}
                                             : Shape{rows, inputs_per_row, experts.inputs()}),
         Tensor(weft_datatype_int32, {rows, active}), FloatTensor(experts.BiasShape()),
         mixed != 0 ? FloatTensor({rows, active}) : Tensor()},
        pool);
  });
}

weft_status weft_setup_experts(weft_operator_t op, const void* input, const int32_t* indices,
                               const float* bias, const float* mixture, void* output) {
  return SetupOperator(op, kName, {input, indices, Optional(bias), mixture}, output);
}
