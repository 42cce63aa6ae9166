#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/rope/rope_angles.h"

using namespace weft;

namespace {

constexpr char kName[] = "rope_table";

class RopeTable : public Op {
 public:
  explicit RopeTable(RopeAngles angles) : Op(kName), angles_(std::move(angles)) {}

  Plan Reshape(const Step& step) const override {
    step.In(0).RequireRank(weft_datatype_int32, 1, "the list of positions");
    const Shape shape = {step.In(0).shape[0], angles_.channels()};
    step.ShapeOutput(shape);
    return {
        .tasks = {step.TasksFor(shape.rows(), shape.elements() * RopeAngles::kCyclesPerChannel)}};
  }

  void Run(const Step& step, const Task& task) const override {
    const std::span<const int32_t> positions = step.In(0).Elements<int32_t>();
    const Range tokens = task.Share(positions.size());
    for (size_t token = tokens.begin; token < tokens.end; ++token) {
      angles_.FillRow(positions[token], step.Out().Floats()[token]);
    }
  }

 private:
  const RopeAngles angles_;
};

}  // namespace

OpPtr weft::MakeRopeTable(size_t channels, const double* frequencies, double magnitude,
                          uint32_t flags) {
  RequireFlags(flags);
  return MakeShared<RopeTable>(RopeAngles(channels, frequencies, magnitude));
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
  return SetupOperator(op, kName, {positions}, table);
}
