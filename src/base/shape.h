#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>

#include "weft.h"

namespace weft {

// A tensor's extents, outermost first. Their product never overflows.
class Shape {
 public:
  Shape() = default;
  Shape(size_t rank, const size_t* dims);
  Shape(std::initializer_list<size_t> dims) : Shape(dims.size(), dims.begin()) {}

  size_t rank() const { return rank_; }
  std::span<const size_t> dims() const { return {dims_.data(), rank_}; }
  size_t operator[](size_t axis) const { return dims_[axis]; }
  // Axis 0 is the last. Axes past the rank have extent 1, as in broadcasting.
  size_t FromEnd(size_t axis) const { return axis < rank_ ? dims_[rank_ - 1 - axis] : 1; }

  // The tensor as a matrix: its last axis, and all the others.
  size_t channels() const { return FromEnd(0); }
  size_t rows() const { return rows_; }
  size_t elements() const { return rows_ * channels(); }

  Shape WithChannels(size_t channels) const;

  bool operator==(const Shape&) const = default;

 private:
  size_t rank_ = 0;
  size_t rows_ = 1;
  std::array<size_t, WEFT_MAX_TENSOR_DIMS> dims_ = {};
};

// NumPy's rule; fails where that does.
Shape Broadcast(const Shape& a, const Shape& b);

void AppendText(std::string& text, const Shape& shape);

}  // namespace weft
