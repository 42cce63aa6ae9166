#include "src/rwkv/workers.h"

#include <pthread.h>

#include <algorithm>
#include <thread>
#include <tuple>

namespace weft::rwkv {
namespace {

// Counts the forks that led to this process. A process id would not do, since those are reused.
size_t ProcessGeneration() {
  static size_t generation = 0;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

size_t UsefulThreads(size_t wanted) {
  if (wanted == 0) return weft_get_default_thread_count();
  return std::min<size_t>(wanted, std::max(std::thread::hardware_concurrency(), 1U));
}

}  // namespace

Workers::Workers(size_t threads)
    : pool_(models::CreateThreadPool(UsefulThreads(threads))), generation_(ProcessGeneration()) {}

Workers::~Workers() {
  if (lost()) std::ignore = pool_.release();  // Destroying it would wait for its threads.
}

bool Workers::lost() const { return generation_ != ProcessGeneration(); }

}  // namespace weft::rwkv
