#include "src/models/thread_pool.h"

#include <unistd.h>

#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "src/base/error.h"

namespace weft::models {
namespace {

// Keeps a thread alive for each of `ids` at once, and notes their ids.
void RunTogether(std::vector<pid_t>& ids) {
  std::mutex gate;
  std::vector<std::jthread> probes;
  const std::scoped_lock closed(gate);
  try {
    for (pid_t& id : ids) {
      probes.emplace_back([&] {
        id = gettid();
        const std::scoped_lock passage(gate);
      });
    }
  } catch (const std::system_error&) {
    Fail(weft_status_out_of_memory, "the system allows only ", probes.size() + 1, " of ",
         ids.size() + 1, " threads");
  }
}

// pthreadpool waits forever for a thread that failed to start, so first see that all of them can.
void RequireThreads(size_t threads) {
  if (threads <= 1) return;
  std::vector<pid_t> ids(threads - 1);
  RunTogether(ids);
  // A joined thread counts against the limit until the kernel has forgotten it.
  for (const pid_t id : ids) {
    while (tgkill(getpid(), id, 0) == 0) std::this_thread::yield();
  }
}

}  // namespace

ThreadPool CreateThreadPool(size_t threads) {
  RequireThreads(threads);
  ThreadPool pool(pthreadpool_create(threads));
  if (pool == nullptr) Fail(weft_status_out_of_memory, "cannot create ", threads, " threads");
  return pool;
}

}  // namespace weft::models
