// The only code that calls pthreadpool: once for a whole list of steps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "src/operators/op.h"

namespace weft {

size_t ThreadCount(pthreadpool_t pool);

// What each worker has to itself: its queue of tasks, and scratch.
class WorkerMemory {
 public:
  // Allocates only to grow. A failure changes nothing.
  void Reserve(size_t workers, size_t scratch_bytes);

  size_t workers() const { return workers_; }
  std::byte* QueueOf(size_t worker) const { return memory_.data() + worker * stride_; }
  std::byte* ScratchOf(size_t worker) const { return QueueOf(worker) + kQueueBytes; }

 private:
  static constexpr size_t kQueueBytes = 2 * kCacheLine;  // CPUs fetch lines in pairs.

  size_t workers_ = 0;
  size_t stride_ = 0;
  Buffer memory_;
};

// Sums over the runs of a step.
struct StepProfile {
  uint64_t nanoseconds = 0;
  uint64_t busy_nanoseconds = 0;  // Of all workers.
  Work work;
  size_t counted_tasks = 0;  // The most of any phase that counts them as it starts.
};

// Runs the steps in order on up to `memory.workers()` threads, or on one if called from a task.
// `profiles` has an entry for each step, or none.
void Execute(std::span<const Step> steps, const WorkerMemory& memory, pthreadpool_t pool,
             std::span<StepProfile> profiles = {});

// For work outside of operators. Only the constructor allocates.
class ParallelLoop {
 public:
  explicit ParallelLoop(pthreadpool_t pool, size_t scratch_bytes = 0) : pool_(pool) {
    memory_.Reserve(ThreadCount(pool), scratch_bytes);
  }

  // Calls body(range, scratch) on pieces of [0, parts), which together take about `cycles`.
  template <class Body>
  void Run(size_t parts, size_t cycles, const Body& body) const {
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
    Step step = {.op = &loop, .threads = memory_.workers()};
    step.plan.tasks[0] = step.TasksFor(parts, cycles);
    Execute({&step, 1}, memory_, pool_);
  }

 private:
  pthreadpool_t pool_;
  WorkerMemory memory_;
};

}  // namespace weft
