#include "test/support/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <new>
#include <utility>

namespace weft {

GuardedBytes::GuardedBytes(size_t size, Edge edge) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t usable = (size + page - 1) / page * page;
  void* mapping = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(mapping), usable + 2 * page};
  std::byte* first = &mapping_[page];
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::memset(first, 0xff, usable);
  data_ = edge == Edge::kStart ? first : first + usable - size;
}

GuardedBytes::GuardedBytes(GuardedBytes&& other) noexcept
    : mapping_(std::exchange(other.mapping_, {})), data_(other.data_) {}

GuardedBytes::~GuardedBytes() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

}  // namespace weft
