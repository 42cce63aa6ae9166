// Memory and the thread count.
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <thread>

#include "src/base/error.h"
#include "src/base/huge_pages.h"
#include "src/base/memory.h"
#include "src/base/thread_count.h"
#include "test/files/paths.h"

namespace weft {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

bool IsMapped(void* page) {
  unsigned char resident = 0;
  return mincore(page, 1, &resident) == 0;
}

// An allocator stays installed for good, so `checks` runs in a new process.
void InNewProcess(void (*checks)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((checks(), std::_Exit(testing::Test::HasFailure())), testing::ExitedWithCode(0), "");
}

struct CountingAllocator {
  int live = 0;
  weft_allocator functions = {this,
                              [](void* context, size_t alignment, size_t size) {
                                ++static_cast<CountingAllocator*>(context)->live;
                                return std::aligned_alloc(alignment,
                                                          (size / alignment + 1) * alignment);
                              },
                              [](void* context, void* pointer) {
                                --static_cast<CountingAllocator*>(context)->live;
                                std::free(pointer);
                              }};
};

weft_status Install(const weft_allocator* allocator) {
  return Guard([&] { InstallAllocator(allocator); });
}

TEST(AllocatorDeathTest, MustBeInstalledWhole) {
  InNewProcess([] {
    CountingAllocator incomplete;
    incomplete.functions.aligned_deallocate = nullptr;
    EXPECT_EQ(Install(&incomplete.functions), weft_status_invalid_parameter);
    EXPECT_EQ(Guard([] { Allocate(1); }), weft_status_uninitialized);
  });
}

TEST(AllocatorDeathTest, ServesEveryKindOfObjectAndCannotBeReplaced) {
  InNewProcess([] {
    CountingAllocator first;
    CountingAllocator second;
    EXPECT_EQ(Install(&first.functions), weft_status_success);
    EXPECT_EQ(Install(&first.functions), weft_status_success);
    EXPECT_EQ(Install(nullptr), weft_status_success);
    EXPECT_EQ(Install(&second.functions), weft_status_invalid_state);
    {
      const Buffer empty(0);
      Buffer buffer(1);
      buffer = Buffer(4 * kMebibyte);
      const Vector<int> vector(3);
      const auto shared = MakeShared<int>(1);
      const auto handle = std::make_unique<Allocated>();
      EXPECT_EQ(first.live, 4);
    }
    EXPECT_EQ(first.live, 0);
  });
}

class DefaultAllocator : public testing::Test {
  void SetUp() override { InstallAllocator(nullptr); }
};

TEST_F(DefaultAllocator, CannotBeReplaced) {
  const CountingAllocator other;
  EXPECT_EQ(Install(&other.functions), weft_status_invalid_state);
}

TEST_F(DefaultAllocator, GivesAlignedSeparateBuffersToConcurrentThreads) {
  const auto fill_and_check = [](size_t first_mark) {
    std::vector<Buffer> buffers;
    for (size_t size = 1; size < 8 * kMebibyte; size = 2 * size + 1) {
      const Buffer& buffer = buffers.emplace_back(size);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % kCacheLine, 0U);
      std::memset(buffer.data(), static_cast<int>(first_mark + buffers.size()), size);
      const Buffer freed_neighbour(size);
    }
    for (const Buffer& buffer : buffers) {
      const auto mark = static_cast<std::byte>(++first_mark);
      EXPECT_EQ(std::count(buffer.data(), buffer.data() + buffer.size(), mark), std::ssize(buffer));
    }
  };
  std::thread other(fill_and_check, 100);
  fill_and_check(0);
  other.join();
}

TEST_F(DefaultAllocator, ReportsSizesThatNoMemoryHolds) {
  for (const size_t size : {size_t{1} << 48, SIZE_MAX}) {
    EXPECT_EQ(Guard([&] { Allocate(size); }), weft_status_out_of_memory);
    EXPECT_EQ(weft_last_error(), "cannot allocate " + std::to_string(size) + " bytes");
  }
  EXPECT_NE(Buffer(kMebibyte).data(), nullptr);
}

TEST_F(DefaultAllocator, MovingABufferMovesItsMemory) {
  constexpr size_t kSize = 256 * kMebibyte;  // Has its own pages under AddressSanitizer too.
  Buffer source(kSize);
  std::byte* memory = source.data();
  {
    const Buffer target(std::move(source));
    EXPECT_EQ(target.data(), memory);
    EXPECT_EQ(target.size(), kSize);
    source = Buffer();
    EXPECT_TRUE(IsMapped(memory));
  }
  EXPECT_FALSE(IsMapped(memory));
}

TEST(HugePages, HoldNeighboursThatAreFreedOneByOne) {
  // This size needs a new region, and leaves a mebibyte of its last huge page.
  constexpr size_t kLarge = 257 * kMebibyte;
  auto* large = static_cast<std::byte*>(AllocateOnHugePages(kLarge));
  void* small = AllocateOnHugePages(1);
  ASSERT_NE(large, nullptr);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(large) % (2 * kMebibyte), 0U);
  EXPECT_EQ(small, large + kLarge);
  large[kLarge - 1] = std::byte{1};

  FreeHugePages(large, kLarge);
  EXPECT_FALSE(IsMapped(large));
  EXPECT_TRUE(IsMapped(small));
  FreeHugePages(small, 1);
  EXPECT_FALSE(IsMapped(small));
}

using Files = std::map<std::string, std::string>;

// `files` lie under sys/fs/cgroup, where version 1's "cpu" is a link, as systemd and runc make it.
std::optional<size_t> LimitOf(const std::string& memberships, const Files& files) {
  const std::filesystem::path root = MakeTemporaryFolder();
  WriteFile(root / "proc/self/cgroup", memberships);
  for (const auto& [name, contents] : files) WriteFile(root / "sys/fs/cgroup" / name, contents);
  if (exists(root / "sys/fs/cgroup/cpu,cpuacct")) {
    std::filesystem::create_directory_symlink("cpu,cpuacct", root / "sys/fs/cgroup/cpu");
  }
  return CgroupCoreLimit(root);
}

Files Version1Quota(const std::string& group, const std::string& quota) {
  return {{"cpu,cpuacct/" + group + "/cpu.cfs_quota_us", quota + "\n"},
          {"cpu,cpuacct/" + group + "/cpu.cfs_period_us", "100000\n"}};
}

TEST(Cgroups, QuotasRoundDownToAtLeastOneCore) {
  const std::map<std::string, size_t> cases = {{"200000", 2}, {"765000", 7}, {"50000", 1}};
  for (const auto& [quota, cores] : cases) {
    EXPECT_EQ(LimitOf("0::/\n", {{"cpu.max", quota + " 100000\n"}}), cores);
    EXPECT_EQ(LimitOf("4:cpu,cpuacct:/job\n", Version1Quota("job", quota)), cores);
  }
}

TEST(Cgroups, AbsentOrDamagedQuotasAreNoLimit) {
  EXPECT_EQ(CgroupCoreLimit(MakeTemporaryFolder()), std::nullopt);
  EXPECT_EQ(LimitOf("0::/job\n", {}), std::nullopt);
  EXPECT_EQ(LimitOf("4:cpu,cpuacct:/job\n", Version1Quota("job", "-1")), std::nullopt);
  for (const char* contents : {"max 100000\n", "", "200000\n", "200000 0\n"}) {
    EXPECT_EQ(LimitOf("0::/\n", {{"cpu.max", contents}}), std::nullopt) << contents;
  }
}

TEST(Cgroups, TheTightestAncestorCounts) {
  const Files files = {{"cpu.max", "800000 100000\n"},
                       {"pod/cpu.max", "150000 50000\n"},
                       {"pod/a:b c/cpu.max", "max 100000\n"},
                       {"pod/a:b c/loose/cpu.max", "600000 100000\n"},
                       {"pod/a:b c/tight/cpu.max", "200000 100000\n"}};
  EXPECT_EQ(LimitOf("0::/pod/a:b c/loose\n", files), 3U);
  EXPECT_EQ(LimitOf("0::/pod/a:b c/tight\n", files), 2U);
  EXPECT_EQ(LimitOf("0::/other\n", files), 8U);

  Files nested = Version1Quota("pod", "300000");
  nested.merge(Version1Quota("pod/job", "-1"));
  EXPECT_EQ(LimitOf("4:cpu,cpuacct:/pod/job\n", nested), 3U);
}

TEST(Cgroups, Version1ReadsTheCpuControllersGroupAlone) {
  Files files = Version1Quota("job", "400000");
  files.merge(Version1Quota("other", "100000"));
  // Some kernels list the controllers in another order than the mount point's name.
  for (const std::string controllers : {"cpu,cpuacct", "cpuacct,cpu", "cpu"}) {
    EXPECT_EQ(LimitOf("5:cpuset:/other\n4:" + controllers + ":/job\n1:name=systemd:/other\n0::/\n",
                      files),
              4U)
        << controllers;
  }
}

TEST(Cgroups, AContainerSeesItsGroupAtTheMountPoint) {
  EXPECT_EQ(LimitOf("4:cpu,cpuacct:/docker/0123\n", Version1Quota(".", "200000")), 2U);
}

TEST(ThreadCount, FollowsAffinity) {
  EXPECT_GE(weft_get_default_thread_count(), 1U);
  EXPECT_LE(weft_get_default_thread_count(), std::thread::hardware_concurrency());
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(weft_get_default_thread_count(), 1U);
  }).join();
}

}  // namespace
}  // namespace weft
