// The pool of a program that does not get one from its caller.
#pragma once

#include <cstddef>

#include "weft.hpp"

namespace weft::models {

using ThreadPool = Owned<pthreadpool_t, pthreadpool_destroy>;

// Fails if the system does not allow that many threads.
ThreadPool CreateThreadPool(size_t threads);

}  // namespace weft::models
