// One call of pthreadpool. ThreadSanitizer cannot see inside that library, so it is told that the
// workers start after the call does and finish before it returns.
#pragma once

#include <pthreadpool.h>

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming): null outside ThreadSanitizer
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* event);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* event);
// NOLINTEND(*-reserved-identifier, *-identifier-naming)

namespace weft {

struct PoolEvent {
  void Announce() {
    if (__tsan_release != nullptr) __tsan_release(this);
  }
  void Observe() {
    if (__tsan_acquire != nullptr) __tsan_acquire(this);
  }
};

template <class Body>
void CallOnPool(pthreadpool_t pool, size_t workers, uint32_t flags, const Body& body) {
  struct Call {
    const Body& body;
    PoolEvent start;
    PoolEvent finish;
  } call = {body};
  const auto run = [](void* context, size_t worker) {
    Call& shared = *static_cast<Call*>(context);
    shared.start.Observe();
    shared.body(worker);
    shared.finish.Announce();
  };
  call.start.Announce();
  pthreadpool_parallelize_1d(pool, run, &call, workers, flags);
  call.finish.Observe();
}

}  // namespace weft
