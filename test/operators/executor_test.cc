#include "src/operators/executor.h"

#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <vector>

#include "test/equivalence/api.h"

namespace weft {
namespace {

// Counts tasks that run too early, too late, twice, or on scratch that another is using.
class Ledger : public Op {
 public:
  Ledger(size_t num_steps, size_t threads) : Op("ledger"), steps_(num_steps) {
    std::mt19937 random(threads);
    for (Step& step : steps_) {
      step.op = this;
      for (size_t& tasks : step.plan.tasks) {
        const size_t count = random() % (threads + 3);
        starts_.push_back(starts_.back() + count);
        tasks = random() % 4 == 0 ? Plan::kCountLater : count;
      }
    }
    runs_.resize(starts_.back());
  }

  std::span<const Step> steps() const { return steps_; }
  const std::vector<size_t>& runs() const { return runs_; }
  size_t faults() const { return faults_; }

  Plan Reshape(const Step& /*step*/) const override { return {}; }

  size_t CountTasks(const Step& step, size_t phase) const override {
    const size_t* start = StartOf(step, phase);
    if (start[1] > start[0] && Finished() != start[0]) ++faults_;
    return start[1] - start[0];
  }

  void Run(const Step& step, const Task& task) const override {
    const size_t* start = StartOf(step, task.phase);
    std::atomic_ref busy(*reinterpret_cast<uint8_t*>(task.scratch));
    const size_t finished = Finished();
    if (busy.exchange(1) != 0 || task.count != start[1] - start[0] || finished < start[0] ||
        finished >= start[1]) {
      ++faults_;
    }
    ++runs_[start[0] + task.index];
    busy = 0;
    ++finished_;
  }

 private:
  const size_t* StartOf(const Step& step, size_t phase) const {
    return &starts_[(&step - steps_.data()) * Plan::kMaxPhases + phase];
  }
  size_t Finished() const { return finished_ % runs_.size(); }

  std::vector<Step> steps_;
  std::vector<size_t> starts_ = {0};  // For each phase, how many tasks come before it.
  mutable std::vector<size_t> runs_;
  mutable std::atomic<size_t> finished_ = 0;
  mutable std::atomic<size_t> faults_ = 0;
};

void ExpectOrderlyRuns(size_t num_steps, size_t rounds) {
  Check(weft_initialize(nullptr));
  for (size_t threads = 1; threads <= 8; ++threads) {
    const Ledger ledger(num_steps, threads);
    WorkerMemory memory;
    memory.Reserve(threads, 1);
    for (size_t i = 0; i < threads; ++i) *memory.ScratchOf(i) = std::byte{0};  // Not busy.
    for (size_t i = 0; i < rounds; ++i) Execute(ledger.steps(), memory, Pool(threads));
    EXPECT_EQ(ledger.faults(), 0) << threads << " threads";
    EXPECT_EQ(ledger.runs(), std::vector(ledger.runs().size(), rounds)) << threads << " threads";
  }
}

TEST(Executor, RunsManyTinyPhasesInOrder) { ExpectOrderlyRuns(2000, 10); }

TEST(Executor, RunsManyTinyJobsInOrder) { ExpectOrderlyRuns(2, 100); }

TEST(Executor, SharesCoverThePartsInOrder) {
  for (const size_t parts : {size_t{0}, size_t{1}, size_t{7}, size_t{64}, size_t{999}, kMaxSize}) {
    for (size_t count = 1; count <= 70; ++count) {
      size_t covered = 0;
      for (size_t index = 0; index < count; ++index) {
        const Range share = Task{0, index, count, nullptr}.Share(parts);
        ASSERT_EQ(share.begin, covered) << parts << " parts in " << count;
        ASSERT_GE(share.end, share.begin + (parts >= count ? 1 : 0));
        covered = share.end;
      }
      EXPECT_EQ(covered, parts);
    }
  }
}

}  // namespace
}  // namespace weft
