// All of libweft's memory comes from here, and so from the allocator given to weft_initialize.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "src/base/shared_state.h"
#include "weft.h"

namespace weft {

constexpr size_t kCacheLine = 64;

// Null installs the default allocator, or keeps the one in use.
void InstallAllocator(const weft_allocator* allocator);

// Aligned to a cache line, and uninitialized. Fails before InstallAllocator.
void* Allocate(size_t bytes) WEFT_SHARED_STATE(allocate);
void Deallocate(void* memory, size_t bytes) noexcept WEFT_SHARED_STATE(deallocate);

template <class T>
struct Allocator {
  using value_type = T;

  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>& /*other*/) {}  // NOLINT(google-explicit-constructor)

  // NOLINTBEGIN(readability-identifier-naming, bugprone-sizeof-expression)
  T* allocate(size_t count) { return static_cast<T*>(Allocate(count * sizeof(T))); }
  void deallocate(T* memory, size_t count) { Deallocate(memory, count * sizeof(T)); }
  // NOLINTEND(readability-identifier-naming, bugprone-sizeof-expression)
  bool operator==(const Allocator&) const = default;
};

template <class T>
using Vector = std::vector<T, Allocator<T>>;

template <class T, class... Arguments>
std::shared_ptr<T> MakeShared(Arguments&&... arguments) {
  return std::allocate_shared<T>(Allocator<T>(), std::forward<Arguments>(arguments)...);
}

// A base for the objects behind C handles, which are made with `new`.
struct Allocated {
  static void* operator new(size_t bytes) { return Allocate(bytes); }
  static void operator delete(void* memory, size_t bytes) { Deallocate(memory, bytes); }
};

// Owns uninitialized bytes.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size)
      : data_(size == 0 ? nullptr : static_cast<std::byte*>(Allocate(size))), size_(size) {}
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) Deallocate(data_, size_);
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace weft
