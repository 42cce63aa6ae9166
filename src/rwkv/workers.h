// A thread pool that notices a fork, which its threads do not survive.
#pragma once

#include <cstddef>

#include "src/models/thread_pool.h"

namespace weft::rwkv {

class Workers {
 public:
  // 0 chooses. Threads beyond the number of CPUs would only wait, so they are not started.
  explicit Workers(size_t threads);
  Workers(Workers&&) = default;
  ~Workers();

  pthreadpool_t pool() const { return pool_.get(); }
  size_t threads() const { return pthreadpool_get_threads_count(pool()); }
  // Whether the threads belong to an ancestor of this process. If so, work given to them hangs.
  bool lost() const;

 private:
  models::ThreadPool pool_;
  size_t generation_;
};

}  // namespace weft::rwkv
