// Buffers that fault when code strays outside them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace weft {

// The edge of a buffer that touches an inaccessible page.
enum class Edge { kEnd, kStart };

// Every byte starts as 0xff, which is NaN in every float type.
class GuardedBytes {
 public:
  GuardedBytes(size_t size, Edge edge);
  GuardedBytes(GuardedBytes&& other) noexcept;
  ~GuardedBytes();

  std::byte* data() const { return data_; }

 private:
  std::span<std::byte> mapping_;
  std::byte* data_;
};

template <class T>
class Guarded {
 public:
  explicit Guarded(size_t size, Edge edge = Edge::kEnd)
      : bytes_(size * sizeof(T), edge), size_(size) {}
  explicit Guarded(const std::vector<T>& values, Edge edge = Edge::kEnd)
      : Guarded(values.size(), edge) {
    std::copy(values.begin(), values.end(), data());
  }

  T* data() const { return reinterpret_cast<T*>(bytes_.data()); }
  size_t size() const { return size_; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  GuardedBytes bytes_;
  size_t size_;
};

}  // namespace weft
