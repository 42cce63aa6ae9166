// Weft as a guest: in a container, under limits, and at rest.
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "src/base/error.h"
#include "src/models/thread_pool.h"
#include "src/models/weights/memory_limit.h"
#include "test/files/paths.h"
#include "test/files/writers.h"
#include "test/models/test_model.h"

namespace weft::test {
namespace {

using Files = std::map<std::string, std::string>;

constexpr size_t kMebibyte = size_t{1} << 20;
constexpr const char* kModel = "models/bundled.gguf";

std::string MakeRoot(const Files& files) {
  std::string root = MakeTemporaryFolder();
  for (const auto& [name, contents] : files) WriteFile(Concat(root, "/", name), contents);
  return root;
}

void ExpectRoomFor(size_t mebibytes, const Files& files) {
  const std::string root = MakeRoot(files);
  EXPECT_NO_THROW(models::RequireMemory(mebibytes * kMebibyte, root));
  EXPECT_TRUE(FailedWith(Guard([&] { models::RequireMemory(2048 * kMebibyte, root); }),
                         weft_status_out_of_memory,
                         Concat("need 2048 MiB of memory, but only ", mebibytes, " MiB")));
}

TEST(Memory, PageCacheInACgroupCountsAsRoom) {
  const std::string host = "MemTotal: 99000000 kB\nMemAvailable: 98000000 kB\n";
  const std::string limit = Concat(1024 * kMebibyte, "\n");
  const std::string usage = Concat(1000 * kMebibyte, "\n");
  ExpectRoomFor(924,
                {{"proc/meminfo", host},
                 {"proc/self/cgroup", "0::/pod/job\n"},
                 {"sys/fs/cgroup/pod/job/memory.max", "max\n"},
                 {"sys/fs/cgroup/pod/memory.max", limit},
                 {"sys/fs/cgroup/pod/memory.current", usage},
                 {"sys/fs/cgroup/pod/memory.stat", Concat("anon 1\ninactive_file ", 600 * kMebibyte,
                                                          "\nactive_file ", 300 * kMebibyte)}});
  ExpectRoomFor(924, {{"proc/meminfo", host},
                      {"proc/self/cgroup", "5:memory:/docker/0123\n"},
                      {"sys/fs/cgroup/memory/memory.limit_in_bytes", limit},
                      {"sys/fs/cgroup/memory/memory.usage_in_bytes", usage},
                      {"sys/fs/cgroup/memory/memory.stat",
                       Concat("inactive_file 1\ntotal_inactive_file ", 900 * kMebibyte)}});
}

TEST(Memory, TheMachineHasItsAvailableMemoryAndSwap) {
  ExpectRoomFor(
      600, {{"proc/meminfo", "MemFree: 1 kB\nMemAvailable: 512000 kB\nSwapFree: 102400 kB\n"}});
  EXPECT_NO_THROW(models::RequireMemory(SIZE_MAX, MakeRoot({})));
}

TEST(Memory, AModelOfFourTebibytesIsRefusedUnread) {
  constexpr size_t kSide = size_t{1} << 20;
  const std::string path = WriteTemporaryFile(
      "sparse.gguf", GgufBytes({{"general.architecture", std::string("llama")}},
                               {{"token_embd.weight", weft_datatype_fp32, {kSide, kSide}, ""}}));
  std::error_code error;
  std::filesystem::resize_file(path, 4 * kSide * kSide + kMebibyte, error);
  if (error) GTEST_SKIP() << "the file system has no sparse files of this size";
  EXPECT_TRUE(FailedWith(Guard([&] { TestModel{path}; }), weft_status_out_of_memory,
                         "need 4194304 MiB of memory, but only"));
  EXPECT_TRUE(FailedWith(Guard([&] { TestModel(path, {.weight_type = weft_datatype_fp16}); }),
                         weft_status_out_of_memory, "need 2097152 MiB"));
}

// Runs `body` in a child that `confine` has restricted, and expects it to succeed in silence.
void ExpectWhenConfined(const std::function<bool()>& confine, const std::function<bool()>& body) {
  constexpr int kNotConfined = 2;
  testing::internal::CaptureStderr();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    if (!confine()) _exit(kNotConfined);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  if (WEXITSTATUS(status) == kNotConfined) GTEST_SKIP() << "no right to confine a process so";
  EXPECT_EQ(status, 0);
}

TEST(Confined, InitializesWithoutSysfs) {
  for (const Files& files : {Files{}, Files{{"proc/cpuinfo", "processor\t: 0\n"}}}) {
    const std::string root = MakeRoot(files);
    ExpectWhenConfined(
        [&] {
          return (geteuid() == 0 || unshare(CLONE_NEWUSER) == 0) && chroot(root.c_str()) == 0;
        },
        [] {
          return weft_initialize(nullptr) == weft_status_success &&
                 weft_get_default_thread_count() > 0;
        });
  }
}

TEST(Confined, AResourceLimitBoundsTheRoomForWeights) {
  constexpr size_t kLimit = size_t{100} << 40;  // Beyond even a sanitizer's needs.
  const size_t used = (kLimit - 300 * kMebibyte) / 1024;
  const std::string root =
      MakeRoot({{"proc/self/status",
                 Concat("Name:\tweft\nVmSize:\t", used, " kB\nVmData:\t", used, " kB\n")}});
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    const rlimit limit = {kLimit, kLimit};
    ExpectWhenConfined([&] { return setrlimit(resource, &limit) == 0; },
                       [&]() -> bool {
                         return FailedWith(
                             Guard([&] { models::RequireMemory(500 * kMebibyte, root); }),
                             weft_status_out_of_memory, "need 500 MiB of memory, but only 300 MiB");
                       });
  }
}

TEST(Confined, EightThreadsUnderALimitOfThreeAreAnError) {
  ExpectWhenConfined(
      [] {
        constexpr uid_t kNobody = 65534;  // The limit does not bind root.
        const rlimit three = {3, 3};
        return (geteuid() != 0 || setuid(kNobody) == 0) && setrlimit(RLIMIT_NPROC, &three) == 0;
      },
      []() -> bool {
        return FailedWith(Guard([] { models::CreateThreadPool(8); }), weft_status_out_of_memory,
                          " of 8 threads");
      });
}

TEST(Threads, AnIdleModelUsesNoCpu) {
  const TestModel model(kModel, {}, 4);
  ASSERT_FALSE(model.Logits(std::vector<int32_t>(40, 'a')).empty());
  // CPU time does not grow with the machine's load. A spinning thread would use all the rest.
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 100);
}

TEST(Threads, EightOnOneCpuGiveTheSameLogits) {
  const std::vector<int32_t> tokens(40, 'a');
  const std::vector<float> expected = TestModel(kModel).Logits(tokens);
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(TestModel(kModel, {}, 8).Logits(tokens), expected);
  }).join();
}

}  // namespace
}  // namespace weft::test
