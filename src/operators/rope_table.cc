#include <algorithm>
#include <cmath>

#include "src/operators/factories.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr char kName[] = "rope_table";

class RopeTable : public Op {
 public:
  RopeTable(std::span<const double> frequencies, double magnitude)
      : Op(kName), frequencies_(frequencies.begin(), frequencies.end()), magnitude_(magnitude) {}

  Plan Reshape(const Step& step) const override {
    constexpr size_t kCyclesPerValue = 30;
    step.In(0).RequireRank(weft_datatype_int32, 1, "the list of positions");
    const Shape shape = {step.In(0).shape[0], 2 * frequencies_.size()};
    step.ShapeOutput(shape);
    return {.tasks = {step.TasksFor(shape.rows(), shape.elements() * kCyclesPerValue)}};
  }

  void Run(const Step& step, const Task& task) const override {
    const std::span<const int32_t> positions = step.In(0).Elements<int32_t>();
    const size_t pairs = frequencies_.size();
    const Range tokens = task.Share(positions.size());
    for (size_t token = tokens.begin; token < tokens.end; ++token) {
      float* row = step.Out().Floats()[token];
      for (size_t i = 0; i < pairs; ++i) {
        const double angle = positions[token] * frequencies_[i];  // f32 drifts at large positions.
        row[i] = static_cast<float>(magnitude_ * std::cos(angle));
        row[pairs + i] = static_cast<float>(magnitude_ * std::sin(angle));
      }
    }
  }

 private:
  const Vector<double> frequencies_;
  const double magnitude_;
};

}  // namespace

OpPtr weft::MakeRopeTable(size_t channels, const double* frequencies, double magnitude,
                          uint32_t flags) {
  RequireFlags(flags);
  Require(channels > 0 && channels % 2 == 0, channels, " channels do not make pairs");
  const std::span all(&Deref(frequencies, "frequencies"), channels / 2);
  Require(std::isfinite(magnitude) &&
              std::ranges::all_of(all, [](double value) { return std::isfinite(value); }),
          "a RoPE table's frequencies and magnitude must be finite");
  return MakeShared<RopeTable>(all, magnitude);
}

weft_status weft_create_rope_table(weft_datatype datatype, size_t channels,
                                   const double* frequencies, double magnitude, uint32_t flags,
                                   weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeRopeTable(channels, frequencies, magnitude, flags); });
}

weft_status weft_reshape_rope_table(weft_operator_t op, size_t tokens, pthreadpool_t pool) {
  return Guard([&] { Expect(op, kName).Reshape({Tensor(weft_datatype_int32, {tokens})}, pool); });
}

weft_status weft_setup_rope_table(weft_operator_t op, const int32_t* positions, void* table) {
  return Guard([&] { Expect(op, kName).Setup({positions}, table); });
}
