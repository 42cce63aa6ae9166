// The only code that calls pthreadpool: once for a whole list of steps.
#pragma once

#include <cstddef>
#include <span>

#include "src/operators/op.h"

namespace weft {

size_t ThreadCount(pthreadpool_t pool);

// The scratch of `count` workers, side by side. Each starts with that worker's queue of tasks.
struct WorkerScratch {
  static constexpr size_t kQueueBytes = 2 * kCacheLine;  // CPUs fetch lines in pairs.

  WorkerScratch() = default;
  WorkerScratch(size_t workers, size_t bytes_each)
      : count(workers), stride(kQueueBytes + RoundUp(bytes_each, kQueueBytes)) {}
  size_t bytes() const { return CheckedProduct(count, stride); }

  size_t count = 1;
  size_t stride = 0;
  std::byte* data = nullptr;
};

// Checks the data of every step, then runs them in order on up to `scratch.count` threads.
void Execute(std::span<const Step> steps, const WorkerScratch& scratch, pthreadpool_t pool);

// Calls body(range, scratch) on pieces of [0, parts), for work outside of operators.
template <class Body>
void ParallelFor(pthreadpool_t pool, size_t parts, size_t cycles, size_t scratch_bytes,
                 const Body& body) {
  struct Loop : Op {
    Loop(const Body& action, size_t count) : Op("loop"), body(action), parts(count) {}
    Plan Reshape(const Step& /*step*/) const override { return {}; }
    void Run(const Step& /*step*/, const Task& task) const override {
      body(task.Share(parts), task.scratch);
    }
    const Body& body;
    size_t parts;
  };
  const Loop loop(body, parts);
  Step step = {.op = &loop, .threads = ThreadCount(pool)};
  step.plan.tasks[0] = step.TasksFor(parts, cycles);
  WorkerScratch scratch(step.threads, scratch_bytes);
  const Buffer memory(scratch.bytes());
  scratch.data = memory.data();
  Execute({&step, 1}, scratch, pool);
}

}  // namespace weft
