#include "src/operators/op.h"

#include <algorithm>

namespace weft {

void Step::ShapeOutput(const Shape& shape, size_t index, weft_datatype datatype) const {
  outputs[index]->RequireType(datatype, "the output");
  outputs[index]->Reshape(shape);
}

size_t Step::TasksFor(size_t parts, size_t cycles) const {
  // Handing a task to another core costs a few cache misses.
  constexpr size_t kMinCycles = 3000;
  constexpr size_t kMaxTasksPerThread = 8;
  const size_t most = threads == 1 ? 1 : kMaxTasksPerThread * threads;
  return std::min(parts, std::clamp<size_t>(cycles / kMinCycles, 1, most));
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

void Operands::Attach(Step& step, size_t num_inputs, size_t num_outputs) {
  for (size_t i = 0; i < tensors.size(); ++i) pointers[i] = &tensors[i];
  step.inputs = std::span(pointers).first(num_inputs);
  step.outputs = std::span(pointers).subspan(num_inputs, num_outputs);
}

Range Task::Share(size_t parts) const {
  // Each task takes one part, if there are enough. The others go by a falling linear weight.
  const size_t own = parts >= count ? 1 : 0;
  const auto left_for = [&](size_t tasks) {
    const auto spare = static_cast<__uint128_t>(parts - own * count);
    const bool tapers = count >= 4;
    return own * tasks +
           static_cast<size_t>(spare * tasks * (tapers ? tasks : count) / (count * count));
  };
  return {parts - left_for(count - index), parts - left_for(count - index - 1)};
}

void RequireFlags(uint32_t flags, uint32_t allowed) {
  Require((flags & ~allowed) == 0, "the flags ", flags & ~allowed, " do not apply here");
}

size_t RequireEnum(int value, size_t count, const char* name) {
  Require(value >= 0 && static_cast<size_t>(value) < count, value, " is not a ", name);
  return value;
}

}  // namespace weft
