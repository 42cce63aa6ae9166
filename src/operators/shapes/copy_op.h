// What the ops that only move elements share: copies between boxes within tensors.
#pragma once

#include <array>
#include <span>

#include "src/operators/op.h"

namespace weft {

template <class T>
using PerAxis = std::array<T, WEFT_MAX_TENSOR_DIMS>;

inline PerAxis<size_t> DimsOf(const Shape& shape) {
  PerAxis<size_t> dims = {};
  std::ranges::copy(shape.dims(), dims.begin());
  return dims;
}

// Copies a C array with an entry for each axis.
template <class T>
PerAxis<T> RequirePerAxis(size_t num_dims, const T* given, const char* name) {
  PerAxis<T> values = {};
  if (num_dims > values.size()) {
    Fail(weft_status_unsupported_parameter, num_dims, " dimensions are over the limit of ",
         values.size());
  }
  if (num_dims > 0) std::copy_n(&Deref(given, name), num_dims, values.begin());
  return values;
}

// The first element of a box, and the bytes between neighbours along each axis.
struct Corner {
  explicit Corner(const Tensor& tensor);

  Corner& Move(size_t axis, size_t steps) {
    data += steps * strides[axis];
    return *this;
  }

  std::byte* data;
  PerAxis<size_t> strides = {};
};

// Copies the task's share of a box whose elements have the given type.
void CopyShare(const Kernels& kernels, const Task& task, weft_datatype datatype,
               std::span<const size_t> dims, const Corner& from, const Corner& to);

// Fills the task's share of a box from `pattern`, which repeats one element.
void FillShare(const Task& task, weft_datatype datatype, std::span<const size_t> dims,
               std::span<const std::byte> pattern, const Corner& to);

size_t TasksToCopy(const Step& step, size_t bytes);

// Its inputs and outputs have one type.
class CopyOp : public Op {
 public:
  CopyOp(const char* name, weft_datatype datatype)
      : Op(name), datatype_(RequireDataType(datatype)) {}

  bool ChecksOwnTypes() const final { return true; }
  Work WorkOf(const Step& step) const override { return {.bytes = 2 * OutputBytes(step)}; }

 protected:
  weft_datatype datatype() const { return datatype_; }

  // Shapes the only output.
  Plan PlanCopy(const Step& step, size_t rank, const PerAxis<size_t>& dims) const {
    step.ShapeOutput(Shape(rank, dims.data()), 0, datatype_);
    return PlanCopy(step);
  }
  static Plan PlanCopy(const Step& step) {
    return {.tasks = {TasksToCopy(step, OutputBytes(step))}};
  }

  void Copy(const Task& task, const Shape& box, const Corner& from, const Corner& to) const {
    CopyShare(kernels(), task, datatype_, box.dims(), from, to);
  }

 private:
  static size_t OutputBytes(const Step& step) {
    size_t bytes = 0;
    for (const Tensor* output : step.outputs) bytes += output->DenseBytes();
    return bytes;
  }

  const weft_datatype datatype_;
};

}  // namespace weft
