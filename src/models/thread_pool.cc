#include "src/models/thread_pool.h"

#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "src/base/error.h"

namespace weft::models {
namespace {

// pthreadpool waits forever for a thread that failed to start, so first see that all of them can.
void RequireThreads(size_t threads) {
  std::mutex gate;
  std::vector<std::jthread> probes;
  const std::scoped_lock closed(gate);
  try {
    while (probes.size() + 1 < threads) {
      probes.emplace_back([&gate] { const std::scoped_lock passage(gate); });
    }
  } catch (const std::system_error&) {
    Fail(weft_status_out_of_memory, "the system allows only ", probes.size() + 1, " of ", threads,
         " threads");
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
