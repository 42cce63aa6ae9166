#include "src/operators/op.h"

#include <algorithm>
#include <bit>

namespace weft {

void Step::ShapeOutput(const Shape& shape, size_t index, weft_datatype datatype) const {
  outputs[index]->RequireType(datatype, "the output");
  outputs[index]->Reshape(shape);
}

size_t Step::TasksFor(size_t parts, size_t cycles) const {
  // Handing work to another core costs a few cache misses.
  constexpr size_t kMinCyclesToShare = 6000;
  if (threads == 1 || cycles < kMinCyclesToShare) return std::min<size_t>(parts, 1);
  // Workers idle for about half a task at the end, and each task costs a little to start. The sum
  // of the two is least near this square root.
  constexpr size_t kCyclesToStart = 1000;
  const size_t each = size_t{1} << std::bit_width(cycles / threads / (2 * kCyclesToStart)) / 2;
  return std::min({parts, cycles / (kMinCyclesToShare / 2), threads * each});
}

void Step::Reshape() {
  plan = WithContext([&] { return op->Reshape(*this); }, op->name());
}

void Step::CheckSetup() const {
  WithContext([&] { op->CheckSetup(*this); }, op->name());
}

void Step::CheckData() const {
  WithContext([&] { op->CheckData(*this); }, op->name());
}

Work Op::WorkOf(const Step& step) const {
  Work work;
  for (const auto operands : {step.inputs, step.outputs}) {
    for (const Tensor* operand : operands) {
      if (!operand->present()) continue;
      work.operations = std::max(work.operations, operand->shape.elements());
      work.bytes += operand->DenseBytes();
    }
  }
  return work;
}

void Operands::Attach(Step& step, size_t num_inputs, size_t num_outputs) {
  for (size_t i = 0; i < tensors.size(); ++i) pointers[i] = &tensors[i];
  step.inputs = std::span(pointers).first(num_inputs);
  step.outputs = std::span(pointers).subspan(num_inputs, num_outputs);
}

void RequireFlags(uint32_t flags, uint32_t allowed) {
  Require((flags & ~allowed) == 0, "the flags ", flags & ~allowed, " do not apply here");
}

size_t RequireEnum(int value, size_t count, const char* name) {
  Require(value >= 0 && static_cast<size_t>(value) < count, value, " is not a ", name);
  return value;
}

size_t RequireAxis(int64_t axis, const Shape& shape) {
  const auto rank = static_cast<int64_t>(shape.rank());
  Require(axis >= -rank && axis < rank, "the shape ", shape, " has no axis ", axis);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace weft
