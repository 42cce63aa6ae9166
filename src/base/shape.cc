#include "src/base/shape.h"

#include <algorithm>

#include "src/base/arithmetic.h"
#include "src/base/error.h"

namespace weft {

Shape::Shape(size_t rank, const size_t* dims) : rank_(rank) {
  if (rank > dims_.size()) {
    Fail(weft_status_unsupported_parameter, rank, " dimensions are over the limit of ",
         dims_.size());
  }
  Require(rank == 0 || dims != nullptr, "the dimensions are null");
  size_t bound = 1;  // Skips zeros, so that the product of any subset of the axes is safe too.
  for (size_t axis = 0; axis < rank; ++axis) {
    dims_[axis] = dims[axis];
    bound = CheckedProduct(bound, std::max<size_t>(dims[axis], 1));
    if (axis + 1 < rank) rows_ *= dims[axis];
  }
}

Shape Shape::WithChannels(size_t channels) const {
  auto dims = dims_;
  const size_t rank = std::max<size_t>(rank_, 1);
  dims[rank - 1] = channels;
  return {rank, dims.data()};
}

Shape Broadcast(const Shape& a, const Shape& b) {
  if (a == b) return a;
  const size_t rank = std::max(a.rank(), b.rank());
  std::array<size_t, WEFT_MAX_TENSOR_DIMS> dims = {};
  for (size_t axis = 0; axis < rank; ++axis) {
    const size_t from_a = a.FromEnd(axis);
    const size_t from_b = b.FromEnd(axis);
    Require(from_a == from_b || from_a == 1 || from_b == 1, "the shapes ", a, " and ", b,
            " do not broadcast");
    dims[rank - 1 - axis] = from_a == 1 ? from_b : from_a;
  }
  return {rank, dims.data()};
}

void AppendText(std::string& text, const Shape& shape) {
  text += '[';
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    text += Concat(axis == 0 ? "" : ", ", shape[axis]);
  }
  text += ']';
}

}  // namespace weft
