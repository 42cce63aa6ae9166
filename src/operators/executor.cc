#include "src/operators/executor.h"

#include <immintrin.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>

#include "src/base/float_mode.h"

namespace weft {
namespace {

// A run of tasks that any worker may claim from. A late claim is either void or a good claim on the
// next phase, since the end of the run changes together with its start.
class TaskQueue {
 public:
  void Fill(size_t begin, size_t end) {
    bounds_.store(uint64_t{end} << kEndShift | begin, std::memory_order_release);
  }

  std::optional<size_t> Claim() {
    if (!NextOf(bounds_.load(std::memory_order_relaxed))) return std::nullopt;
    return NextOf(bounds_.fetch_add(1, std::memory_order_acquire));
  }

 private:
  static constexpr int kEndShift = 32;

  static std::optional<size_t> NextOf(uint64_t bounds) {
    const size_t next = static_cast<uint32_t>(bounds);
    return next < bounds >> kEndShift ? std::optional(next) : std::nullopt;
  }

  std::atomic<uint64_t> bounds_ = 0;
};

// Each worker starts on its own run of a phase's tasks, so that it streams on through memory and
// meets the same rows in step after step; then it claims from the others' runs. Whoever finishes
// the last task opens the next phase, so nobody ever waits for a thread that holds no task.
class Job {
 public:
  Job(std::span<const Step> steps, const WorkerMemory& memory, size_t workers)
      : step_(steps.begin()), end_(steps.end()), memory_(memory), workers_(workers) {
    for (size_t worker = 0; worker < workers; ++worker) std::construct_at(&QueueOf(worker));
  }

  void Work(size_t worker) {
    const FloatMode mode;
    std::byte* scratch = memory_.ScratchOf(worker);
    if (!started_.exchange(true)) OpenNextPhase(scratch);
    for (;;) {
      const uint32_t epoch = epoch_.load();
      if ((epoch & kFinished) != 0) return;
      for (size_t i = 0; i < workers_; ++i) {
        if (Drain(QueueOf((worker + i) % workers_), scratch)) break;
      }
      WaitForEpochAfter(epoch);
    }
  }

 private:
  // The epoch grows by kNextPhase with each shared phase, and by kFinished after the last.
  static constexpr uint32_t kFinished = 1;
  static constexpr uint32_t kNextPhase = 2;

  TaskQueue& QueueOf(size_t worker) const {
    return *reinterpret_cast<TaskQueue*>(memory_.QueueOf(worker));
  }

  // Returns whether this finished the phase. Until claimed tasks are counted, the phase stands.
  bool Drain(TaskQueue& queue, std::byte* scratch) {
    size_t done = 0;
    for (; const std::optional<size_t> index = queue.Claim(); ++done) {
      step_->op->Run(*step_, {phase_, *index, tasks_, scratch});
    }
    if (done == 0 || unfinished_.fetch_sub(done) != done) return false;
    ++phase_;
    OpenNextPhase(scratch);
    return true;
  }

  // Runs the phases that are not worth sharing on the way.
  void OpenNextPhase(std::byte* scratch) {
    for (; step_ != end_; ++step_, phase_ = 0) {
      for (; phase_ < Plan::kMaxPhases; ++phase_) {
        size_t tasks = step_->plan.tasks[phase_];
        if (tasks == Plan::kCountLater) tasks = step_->op->CountTasks(*step_, phase_);
        if (workers_ > 1 && tasks > 1) return Share(tasks);
        for (size_t i = 0; i < tasks; ++i) step_->op->Run(*step_, {phase_, i, tasks, scratch});
      }
    }
    Announce(kFinished);
  }

  void Share(size_t tasks) {
    tasks_ = tasks;
    unfinished_.store(tasks, std::memory_order_relaxed);
    for (size_t worker = 0; worker < workers_; ++worker) {
      const Range run = Task{.index = worker, .count = workers_}.Share(tasks);
      // By the time an empty run is written, the next phase could have filled this queue.
      if (run.size() > 0) QueueOf(worker).Fill(run.begin, run.end);
    }
    Announce(kNextPhase);
  }

  void Announce(uint32_t event) {
    epoch_.fetch_add(event);
    if (workers_ > 1) epoch_.notify_all();
  }

  void WaitForEpochAfter(uint32_t epoch) {
    constexpr int kRounds = 16;
    constexpr int kSpinsPerRound = 512;
    for (int round = 0; round < kRounds; ++round) {
      for (int spin = 0; spin < kSpinsPerRound; ++spin) {
        if (epoch_.load(std::memory_order_acquire) != epoch) return;
        _mm_pause();
      }
      std::this_thread::yield();  // The thread that we wait for may need this core.
    }
    epoch_.wait(epoch);
  }

  std::span<const Step>::iterator step_;
  const std::span<const Step>::iterator end_;
  const WorkerMemory& memory_;
  const size_t workers_;
  size_t phase_ = 0;
  size_t tasks_ = 0;
  std::atomic<bool> started_ = false;
  alignas(kCacheLine) std::atomic<size_t> unfinished_ = 0;
  std::atomic<uint32_t> epoch_ = 0;
};

bool IsWorthSharing(const Step& step) { return std::ranges::max(step.plan.tasks) > 1; }

}  // namespace

void WorkerMemory::Reserve(size_t workers, size_t scratch_bytes) {
  const size_t stride = kQueueBytes + RoundUp(scratch_bytes, kQueueBytes);
  if (CheckedProduct(workers, stride) > memory_.size()) memory_ = Buffer(workers * stride);
  workers_ = workers;
  stride_ = stride;
}

size_t ThreadCount(pthreadpool_t pool) { return pthreadpool_get_threads_count(pool); }

void Execute(std::span<const Step> steps, const WorkerMemory& memory, pthreadpool_t pool) {
  for (const Step& step : steps) step.CheckData();
  const size_t workers = std::ranges::any_of(steps, IsWorthSharing)
                             ? std::min(memory.workers(), ThreadCount(pool))
                             : 1;
  Job job(steps, memory, workers);
  if (workers == 1) return job.Work(0);
  // Without the flag, idle workers would spin for milliseconds after each call.
  pthreadpool_parallelize_1d(
      pool, [](void* context, size_t worker) { static_cast<Job*>(context)->Work(worker); }, &job,
      workers, PTHREADPOOL_FLAG_YIELD_WORKERS);
}

}  // namespace weft
