#include "src/operators/executor.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "src/base/float_mode.h"
#include "src/operators/pool_call.h"
#include "src/operators/read_ahead.h"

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

void Pause() {
#ifdef __aarch64__
  asm volatile("isb");  // On most cores, yield takes no time.
#else
  __builtin_ia32_pause();
#endif
}

// Admits no more workers than there are CPUs among them. Others would only interrupt those that
// hold tasks. Each thread brings its own affinity, since callers may pin them.
class Seats {
 public:
  // Two workers are not worth the system calls.
  explicit Seats(size_t workers)
      : admits_all_(workers <= 2 || AddOwnCpus().total >= workers),
        count_(admits_all_ ? workers : 0) {}

  // With room for all, each worker has its own seat. Otherwise seats are added as workers arrive.
  std::optional<size_t> Take(size_t worker) {
    if (admits_all_) return worker;
    return Admits() ? std::optional(count_++) : std::nullopt;
  }
  size_t count() const { return count_; }

 private:
  static constexpr int kMostNaps = 4;

  using Mask = std::array<uint64_t, sizeof(cpu_set_t) / sizeof(uint64_t)>;

  struct CpuCount {
    size_t total = 0;
    size_t added = 0;
  };

  bool Admits() {
    // The caller always has a seat, since without one it would spin in pthreadpool.
    if (std::this_thread::get_id() == caller_) return caller_seated_ = true;
    const CpuCount cpus = AddOwnCpus();
    const size_t seats = std::max<size_t>(cpus.total - 1, 1);
    // Leaves this CPU to the caller, and a free seat to a thread on another CPU.
    for (int i = 0; i < kMostNaps && sched_getcpu() == callers_cpu_ && guests_ < seats; ++i) Nap();
    size_t guests = guests_;
    while (guests < seats || cpus.added > 0) {
      if (guests_.compare_exchange_weak(guests, guests + 1)) return true;
    }
    if (!caller_seated_) Nap();  // On its return, this thread could steal the caller's turn.
    return false;
  }

  CpuCount AddOwnCpus() {
    Mask own = {};
    if (sched_getaffinity(0, sizeof(own), reinterpret_cast<cpu_set_t*>(own.data())) != 0) {
      return {.total = SIZE_MAX};
    }
    CpuCount count;
    for (size_t i = 0; i < own.size(); ++i) {
      const std::atomic_ref shared(cpus_[i]);
      uint64_t known = shared.load();
      if ((own[i] & ~known) != 0) known = shared.fetch_or(own[i]);
      count.total += std::popcount(own[i] | known);
      count.added += std::popcount(own[i] & ~known);
    }
    return count;
  }

  static void Nap() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

  Mask cpus_ = {};
  const bool admits_all_;
  const std::thread::id caller_ = std::this_thread::get_id();
  const int callers_cpu_ = admits_all_ ? 0 : sched_getcpu();
  std::atomic<bool> caller_seated_ = false;
  std::atomic<size_t> guests_ = 0;
  std::atomic<size_t> count_;
};

// Keeps the profiles of a job's steps, if it has any.
class Profiler {
 public:
  explicit Profiler(std::span<StepProfile> profiles) : next_(profiles.data()) {}

  uint64_t Now() const {
    if (!enabled_) return 0;
    return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
  }
  void AddBusyTime(uint64_t since) const {
    if (enabled_) std::atomic_ref(next_->busy_nanoseconds) += Now() - since;
  }
  void NoteCountedTasks(size_t tasks) const {
    if (enabled_) next_->counted_tasks = std::max(next_->counted_tasks, tasks);
  }
  void EndStep(const Step& step) {
    if (!enabled_) return;
    next_->nanoseconds += Now() - start_;
    if (step.plan.tasks != Plan().tasks) next_->work += step.op->WorkOf(step);
    ++next_;
    start_ = Now();
  }

 private:
  StepProfile* next_;
  const bool enabled_ = next_ != nullptr;
  uint64_t start_ = Now();
};

// pthreadpool is not re-entrant, and a custom node may run operators.
thread_local bool inside_job = false;

// Each seated worker starts on its own run of a phase's tasks, so that it streams on
// through memory and meets the same rows in step after step; then it claims from the others' runs.
// Whoever finishes the last task opens the next phase, so within a job nobody waits for a thread
// that holds no task.
class Job {
 public:
  Job(std::span<const Step> steps, const WorkerMemory& memory, size_t workers,
      std::span<StepProfile> profiles)
      : step_(steps.data()),
        end_(steps.data() + steps.size()),
        memory_(memory),
        workers_(workers),
        profiler_(profiles),
        seats_(workers) {
    for (size_t worker = 0; worker < workers; ++worker) std::construct_at(&QueueOf(worker));
  }

  void Join(size_t worker) {
    const std::optional<size_t> seat = seats_.Take(worker);
    if (!seat) return;
    const FloatMode mode;
    const bool was_inside = std::exchange(inside_job, true);
    WorkUntilFinished(*seat);
    inside_job = was_inside;
  }

 private:
  // The epoch grows by kNextPhase with each shared phase, and by kFinished after the last.
  static constexpr uint32_t kFinished = 1;
  static constexpr uint32_t kNextPhase = 2;

  void WorkUntilFinished(size_t worker) {
    std::byte* scratch = memory_.ScratchOf(worker);
    if (!started_.exchange(true)) OpenNextPhase(scratch);
    ReadAhead ahead;
    for (;;) {
      const uint32_t epoch = epoch_.load();
      if ((epoch & kFinished) != 0) return;
      for (size_t i = 0, seats = seats_.count(); i < seats; ++i) {
        if (Drain(QueueOf((worker + i) % seats), scratch)) break;
      }
      if (epoch_.load() != epoch) continue;
      ahead.AimAfter(shared_step_.load(std::memory_order_relaxed), end_,
                     {.index = worker, .count = seats_.count()});
      while (epoch_.load(std::memory_order_relaxed) == epoch && ahead.Advance()) continue;
      WaitForEpochAfter(epoch);
    }
  }

  TaskQueue& QueueOf(size_t worker) const {
    return *reinterpret_cast<TaskQueue*>(memory_.QueueOf(worker));
  }

  void RunTask(size_t index, size_t tasks, std::byte* scratch) const {
    const uint64_t start = profiler_.Now();
    step_->op->Run(*step_, {phase_, index, tasks, scratch});
    profiler_.AddBusyTime(start);
  }

  // Returns whether this finished the phase. Until claimed tasks are counted, the phase stands.
  bool Drain(TaskQueue& queue, std::byte* scratch) {
    size_t done = 0;
    for (; const std::optional<size_t> index = queue.Claim(); ++done) {
      RunTask(*index, tasks_, scratch);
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
        if (tasks == Plan::kCountLater) {
          tasks = step_->op->CountTasks(*step_, phase_);
          profiler_.NoteCountedTasks(tasks);
        }
        if (workers_ > 1 && tasks > 1) return Share(tasks);
        for (size_t i = 0; i < tasks; ++i) RunTask(i, tasks, scratch);
      }
      profiler_.EndStep(*step_);
    }
    Announce(kFinished);
  }

  void Share(size_t tasks) {
    tasks_ = tasks;
    shared_step_.store(step_, std::memory_order_relaxed);
    unfinished_.store(tasks, std::memory_order_relaxed);
    for (size_t worker = 0, seats = seats_.count(); worker < seats; ++worker) {
      const Range run = Task{.index = worker, .count = seats}.Share(tasks);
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
        Pause();
      }
      std::this_thread::yield();  // The thread that we wait for may need this core.
    }
    epoch_.wait(epoch);
  }

  const Step* step_;
  const Step* const end_;
  const WorkerMemory& memory_;
  const size_t workers_;
  Profiler profiler_;
  size_t phase_ = 0;
  size_t tasks_ = 0;
  Seats seats_;
  std::atomic<bool> started_ = false;
  alignas(kCacheLine) std::atomic<size_t> unfinished_ = 0;
  std::atomic<uint32_t> epoch_ = 0;
  std::atomic<const Step*> shared_step_ = nullptr;  // The latest, for those who hold no task.
};

}  // namespace

void WorkerMemory::Reserve(size_t workers, size_t scratch_bytes) {
  const size_t stride = kQueueBytes + RoundUp(scratch_bytes, kQueueBytes);
  if (CheckedProduct(workers, stride) > memory_.size()) memory_ = Buffer(workers * stride);
  workers_ = workers;
  stride_ = stride;
}

size_t ThreadCount(pthreadpool_t pool) { return pthreadpool_get_threads_count(pool); }

void Execute(std::span<const Step> steps, const WorkerMemory& memory, pthreadpool_t pool,
             std::span<StepProfile> profiles) {
  const size_t workers = !inside_job && std::ranges::any_of(steps, &Step::IsWorthSharing)
                             ? std::min(memory.workers(), ThreadCount(pool))
                             : 1;
  Job job(steps, memory, workers, profiles);
  if (workers == 1) return job.Join(0);
  // Without the flag, idle workers would spin for milliseconds after each call.
  CallOnPool(pool, workers, PTHREADPOOL_FLAG_YIELD_WORKERS,
             [&](size_t worker) { job.Join(worker); });
}

}  // namespace weft
