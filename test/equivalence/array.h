// Tensors for tests, in buffers that end at a guard page.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "test/equivalence/api.h"
#include "test/support/guarded.h"
#include "test/support/random.h"

namespace weft {

class Array;
using Arrays = std::vector<Array>;
using Dims = std::vector<size_t>;

size_t CountElements(std::span<const size_t> dims);

// Copies of an Array share its data; Clone makes new data.
class Array {
 public:
  // An optional input that is left out.
  Array() = default;
  // Filled with NaN. `padding` elements lie between rows.
  Array(weft_datatype type, Dims dims, size_t padding = 0);

  template <class T>
  static Array List(weft_datatype type, const std::vector<T>& values) {
    Array list(type, {values.size()});
    std::copy(values.begin(), values.end(), list.As<T>());
    return list;
  }
  // Rounds to a float type, or truncates to an integer one.
  static Array Of(Dims dims, const std::vector<float>& values, weft_datatype type = kF32);
  // A table of state. Absent entries are null.
  static Array Table(Dims dims, Arrays entries);

  bool present() const { return type_ != weft_datatype_invalid; }
  weft_datatype type() const { return type_; }
  const Dims& dims() const { return dims_; }
  size_t size() const { return CountElements(dims_); }
  size_t channels() const { return dims_.empty() ? 1 : dims_.back(); }
  size_t rows() const;
  size_t stride() const { return channels() + padding_; }
  const Arrays& entries() const { return entries_; }

  void* data() const { return present() ? memory_->data() : nullptr; }
  template <class T>
  T* As() const {
    return static_cast<T*>(data());
  }
  template <class T = float>
  std::span<T> Elements() const {
    return {As<T>(), present() ? size() : 0};
  }
  std::span<std::byte> Bytes() const;
  std::span<std::byte> RowBytes(size_t row) const;
  // The values of a dense array of numbers.
  std::vector<float> Floats() const;

  Array Clone(size_t padding = 0) const;
  // A copy of some rows, as a matrix.
  Array Slice(size_t first, size_t count) const;

 private:
  weft_datatype type_ = weft_datatype_invalid;
  Dims dims_;
  size_t padding_ = 0;
  std::shared_ptr<Guarded<std::byte>> memory_;
  Arrays entries_;
};

Array RandomArray(Random& random, const Dims& dims, float low = -1, float high = 1,
                  weft_datatype type = kF32);
Arrays Clone(const Arrays& arrays);

// Compares shapes and bytes; for tables, those of the entries.
testing::AssertionResult Identical(const Array& actual, const Array& expected);
testing::AssertionResult Identical(const Arrays& actual, const Arrays& expected);

}  // namespace weft
