// An operator's logic exists once, in an immutable Op. A C operator is one Step of an Op, and a
// runtime is an array of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "src/base/arithmetic.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/base/shape.h"
#include "src/microkernels/kernels.h"
#include "src/operators/library.h"
#include "src/operators/tensor.h"

namespace weft {

constexpr size_t kMaxOutputs = WEFT_MAX_NODE_OUTPUTS;
constexpr size_t kMaxInputs = WEFT_MAX_NODE_INPUTS;

struct Plan {
  static constexpr size_t kMaxPhases = 6;  // An op has up to four; f16 operands add two.
  static constexpr size_t kCountLater = SIZE_MAX;

  // Phases run one after the other, and a phase's tasks in any order.
  std::array<size_t, kMaxPhases> tasks = {};
  // Neither size shrinks as shapes grow, so that going back to smaller shapes never allocates.
  size_t scratch_bytes = 0;
  size_t worker_scratch_bytes = 0;
};

class Op;

struct Step {
  const Op* op = nullptr;
  std::span<Tensor* const> inputs;
  std::span<Tensor* const> outputs;
  size_t threads = 1;
  Plan plan;
  std::byte* scratch = nullptr;  // Shared by the step's tasks, across its phases.

  const Tensor& In(size_t index) const { return *inputs[index]; }
  const Tensor& Out(size_t index = 0) const { return *outputs[index]; }

  // Gives an output its shape, with dense rows.
  void ShapeOutput(const Shape& shape, size_t index = 0,
                   weft_datatype datatype = weft_datatype_fp32) const;

  // How many tasks to cut `parts` equal parts into, if all take about `cycles` on one thread.
  size_t TasksFor(size_t parts, size_t cycles) const;
  bool IsWorthSharing() const { return std::ranges::max(plan.tasks) > 1; }

  // Runs the op's Reshape, and names the op in its failure.
  void Reshape();
  void CheckSetup() const;
  void CheckData() const;
};

// The tensors of a step that stands alone: its inputs, then its outputs.
struct Operands {
  void Attach(Step& step, size_t num_inputs, size_t num_outputs);

  std::array<Tensor, kMaxInputs + kMaxOutputs> tensors;
  std::array<Tensor*, kMaxInputs + kMaxOutputs> pointers = {};
};

struct Range {
  size_t begin;
  size_t end;

  size_t size() const { return end - begin; }

  // The part of this range inside [first, first + count), counted from `first`.
  Range Within(size_t first, size_t count) const {
    return {std::clamp(begin, first, first + count) - first,
            std::clamp(end, first, first + count) - first};
  }
};

struct Task {
  size_t phase;
  size_t index;
  size_t count;
  std::byte* scratch;  // The worker's own, aligned to a cache line.

  // This task's equal share of [0, parts). It may be empty.
  Range Share(size_t parts) const {
    if (count == 1) return {0, parts};
    const auto start = [&](size_t task) {
      return parts / count * task + (parts % count * task + count - 1) / count;
    };
    return {start(index), start(index + 1)};
  }
  // The same, cut only at multiples of `block`.
  Range ShareInBlocks(size_t parts, size_t block) const {
    const Range blocks = Share(DivideRoundUp(parts, block));
    return {std::min(blocks.begin * block, parts), std::min(blocks.end * block, parts)};
  }
};

// How an output lies inside input 0.
enum class View {
  kNone,
  kDense,    // Its rows are dense, and so must the input's be.
  kWhole,    // It has the input's row stride, and is dense if the input is.
  kStrided,  // It has the input's row stride.
};

// What one run of a step amounts to, for profiles.
struct Work {
  void operator+=(const Work& other) {
    operations += other.operations;
    bytes += other.bytes;
  }

  size_t operations = 0;
  size_t bytes = 0;
};

class Op {
 public:
  explicit Op(const char* name) : kernels_(ActiveKernels()), name_(name) {}
  virtual ~Op() = default;

  const char* name() const { return name_; }

  // Otherwise the op's floats are all f32, and AdaptToHalves can give it f16 ones.
  virtual bool ChecksOwnTypes() const { return false; }
  // The type of an output, in an operator whose inputs have `datatype`.
  virtual weft_datatype OutputType(size_t /*output*/, weft_datatype datatype) const {
    return datatype;
  }

  // Validates the inputs' types and shapes, shapes the outputs, and plans. Reads no data.
  virtual Plan Reshape(const Step& step) const = 0;
  // Validates the sizes that may be wrong between a reshape and a setup.
  virtual void CheckSetup(const Step& /*step*/) const {}
  // Validates indices and sequences, before the first task of any step.
  virtual void CheckData(const Step& /*step*/) const {}

  // Called as a phase of kCountLater tasks starts, for counts that depend on data.
  virtual size_t CountTasks(const Step& /*step*/, size_t /*phase*/) const { return 0; }
  // Cannot fail.
  virtual void Run(const Step& step, const Task& task) const = 0;
  // The weights that a worker would read first, given its equal share of the step, while others
  // may still run earlier steps. Reads no data.
  virtual std::span<const std::byte> FirstWeights(const Step& /*step*/,
                                                  const Task& /*share*/) const {
    return {};
  }

  // If every output has a view, a runtime may use those instead of running the op.
  virtual View ViewOf(size_t /*output*/) const { return View::kNone; }
  virtual size_t ViewOffsetBytes(const Step& /*step*/, size_t /*output*/) const { return 0; }

  // By default, one operation for each element of the largest operand, and all operands' bytes.
  virtual Work WorkOf(const Step& step) const;
  // Appends the kernels that the op chose, each after a space.
  virtual void AppendKernels(std::string& /*text*/) const {}

 protected:
  const Kernels& kernels() const { return kernels_; }

 private:
  const Kernels& kernels_;
  const char* name_;
};

using OpPtr = std::shared_ptr<const Op>;

void RequireFlags(uint32_t flags, uint32_t allowed = 0);

// Checks a C enumeration that counts from 0.
size_t RequireEnum(int value, size_t count, const char* name);

// The axis that a number stands for, which may be negative.
size_t RequireAxis(int64_t axis, const Shape& shape);

}  // namespace weft
