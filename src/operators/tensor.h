#pragma once

#include <cstddef>
#include <span>

#include "src/base/shape.h"
#include "src/microkernels/kernels.h"
#include "src/quantization/format.h"
#include "weft.h"

namespace weft {

// Fails for the types that only weights can have.
size_t ElementBytes(weft_datatype datatype);

// These return the type, or fail as unsupported.
weft_datatype RequireFloatType(weft_datatype datatype);  // f32 or f16.
// weft.h's "any type". Sequences and state tables are checked before a run, so no node makes them.
weft_datatype RequireDataType(weft_datatype datatype);

// An operand. An optional input that is left out has no type and no data.
struct Tensor {
  std::byte* data = nullptr;
  size_t row_stride = 0;  // In elements, between the rows of `shape`.
  weft_datatype datatype = weft_datatype_invalid;
  // By an earlier step of the same invoke, so that no check can read it.
  bool computed = false;
  Shape shape;

  Tensor() = default;
  Tensor(weft_datatype type, const Shape& extents) : datatype(type) { Reshape(extents); }

  void Reshape(const Shape& extents) {
    shape = extents;
    row_stride = shape.channels();
  }
  void SetRowStride(size_t stride);

  bool present() const { return datatype != weft_datatype_invalid; }
  bool dense() const { return row_stride == shape.channels() || shape.rows() <= 1; }
  size_t DenseBytes() const { return shape.elements() * ElementBytes(datatype); }

  template <class T>
  T* As() const {
    return reinterpret_cast<T*>(data);
  }
  template <class T>
  std::span<const T> Elements() const {
    return {As<const T>(), shape.elements()};
  }
  Rows<float> Floats() const { return {As<float>(), row_stride}; }
  Rows<std::byte> Bytes() const { return {data, row_stride * ElementBytes(datatype)}; }

  // `role` names the tensor in the failure's message.
  void RequireType(weft_datatype expected, const char* role) const;
  void RequireRank(weft_datatype expected, size_t rank, const char* role) const;
  void RequireFloats(const Shape& expected, const char* role) const;
  void RequireFloatsIfPresent(const Shape& expected, const char* role) const {
    if (present()) RequireFloats(expected, role);
  }
};

// The row of `input` that broadcasts to the first row of the output's matrix number `matrix`.
size_t FirstRowOfMatrix(const Shape& input, const Shape& output, size_t matrix);

inline Tensor FloatTensor(const Shape& shape) { return {weft_datatype_fp32, shape}; }

inline Tensor FloatRows(size_t rows, size_t channels, size_t stride,
                        weft_datatype datatype = weft_datatype_fp32) {
  Tensor tensor(datatype, {rows, channels});
  tensor.SetRowStride(stride);
  return tensor;
}

}  // namespace weft
