#include "src/operators/executor.h"

#include <immintrin.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>

#include "src/base/float_mode.h"

namespace weft {
namespace {

// Workers claim the tasks of the open phase from a counter. Whoever finishes its last task opens
// the next phase, so nobody ever waits for a thread that holds no task.
class Job {
 public:
  Job(std::span<const Step> steps, const WorkerScratch& scratch, bool shared)
      : step_(steps.begin()), end_(steps.end()), scratch_(scratch), shared_(shared) {}

  void Work(size_t worker) {
    const FloatMode mode;
    std::byte* scratch = scratch_.data + worker * scratch_.stride;
    if (!started_.exchange(true)) OpenNextPhase(scratch);
    for (;;) {
      const uint32_t epoch = epoch_.load();
      if ((epoch & kFinished) != 0) return;
      while (RunOneTask(scratch)) {
      }
      WaitForEpochAfter(epoch);
    }
  }

 private:
  // The epoch grows by kNextPhase with each shared phase, and by kFinished after the last.
  static constexpr uint32_t kFinished = 1;
  static constexpr uint32_t kNextPhase = 2;
  static constexpr int kCountShift = 32;

  bool RunOneTask(std::byte* scratch) {
    // A ticket carries its phase's task count, so a late claim is either void or a good claim on
    // the next phase. While its task is unfinished, step_ and phase_ stand still.
    const uint64_t ticket = tickets_.fetch_add(1);
    const size_t count = ticket >> kCountShift;
    const size_t index = static_cast<uint32_t>(ticket);
    if (index >= count) return false;
    step_->op->Run(*step_, {phase_, index, count, scratch});
    if (finished_tasks_.fetch_add(1) + 1 == count) {
      ++phase_;
      OpenNextPhase(scratch);
    }
    return true;
  }

  // Runs phases that are not worth sharing on the way.
  void OpenNextPhase(std::byte* scratch) {
    for (; step_ != end_; ++step_, phase_ = 0) {
      for (; phase_ < Plan::kMaxPhases; ++phase_) {
        size_t count = step_->plan.tasks[phase_];
        if (count == Plan::kCountLater) count = step_->op->CountTasks(*step_, phase_);
        if (shared_ && count > 1) {
          finished_tasks_.store(0, std::memory_order_relaxed);
          tickets_.store(uint64_t{count} << kCountShift, std::memory_order_release);
          return Announce(kNextPhase);
        }
        for (size_t i = 0; i < count; ++i) step_->op->Run(*step_, {phase_, i, count, scratch});
      }
    }
    Announce(kFinished);
  }

  void Announce(uint32_t event) {
    epoch_.fetch_add(event);
    if (shared_) epoch_.notify_all();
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
  const WorkerScratch& scratch_;
  const bool shared_;
  size_t phase_ = 0;
  std::atomic<bool> started_ = false;
  std::atomic<uint64_t> tickets_ = 0;
  std::atomic<uint32_t> finished_tasks_ = 0;
  alignas(kCacheLine) std::atomic<uint32_t> epoch_ = 0;
};

bool IsWorthSharing(const Step& step) { return std::ranges::max(step.plan.tasks) > 1; }

}  // namespace

size_t ThreadCount(pthreadpool_t pool) { return pthreadpool_get_threads_count(pool); }

void Execute(std::span<const Step> steps, const WorkerScratch& scratch, pthreadpool_t pool) {
  for (const Step& step : steps) step.CheckData();
  const size_t workers = std::min(scratch.count, ThreadCount(pool));
  const bool shared = workers > 1 && std::ranges::any_of(steps, IsWorthSharing);
  Job job(steps, scratch, shared);
  if (!shared) return job.Work(0);
  // Without the flag, idle workers would spin for milliseconds after each call.
  pthreadpool_parallelize_1d(
      pool, [](void* context, size_t worker) { static_cast<Job*>(context)->Work(worker); }, &job,
      workers, PTHREADPOOL_FLAG_YIELD_WORKERS);
}

}  // namespace weft
