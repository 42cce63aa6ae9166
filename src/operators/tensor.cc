#include "src/operators/tensor.h"

#include "src/base/arithmetic.h"
#include "src/base/error.h"

namespace weft {

size_t ElementBytes(weft_datatype datatype) {
  switch (datatype) {
    case weft_datatype_uint8:
      return 1;
    case weft_datatype_fp16:
    case weft_datatype_bf16:
      return 2;
    case weft_datatype_fp32:
    case weft_datatype_int32:
      return 4;
    case weft_datatype_sequence:
      return sizeof(weft_sequence);
    case weft_datatype_pointer:
      return sizeof(void*);
    default:
      Fail(weft_status_invalid_parameter, "a tensor cannot have the type ", datatype);
  }
}

weft_datatype RequireFloatType(weft_datatype datatype) {
  if (datatype == weft_datatype_fp32 || datatype == weft_datatype_fp16) return datatype;
  Fail(weft_status_unsupported_parameter, "this operator takes f32 or f16, not ", datatype);
}

weft_datatype RequireDataType(weft_datatype datatype) {
  for (const weft_datatype known : {weft_datatype_fp32, weft_datatype_fp16, weft_datatype_bf16,
                                    weft_datatype_int32, weft_datatype_uint8}) {
    if (datatype == known) return datatype;
  }
  Fail(weft_status_unsupported_parameter,
       "this operator takes f32, f16, bf16, int32 or uint8, not ", datatype);
}

size_t FirstRowOfMatrix(const Shape& input, const Shape& output, size_t matrix) {
  if (input == output) return matrix * input.FromEnd(1);
  size_t row = 0;
  size_t rows_per_index = input.FromEnd(1);
  for (size_t axis = 2; axis < input.rank(); ++axis) {
    if (input.FromEnd(axis) > 1) row += matrix % output.FromEnd(axis) * rows_per_index;
    rows_per_index *= input.FromEnd(axis);
    matrix /= output.FromEnd(axis);
  }
  return row;
}

void Tensor::SetRowStride(size_t stride) {
  Require(stride >= shape.channels(), "the stride ", stride, " is less than a row's ",
          shape.channels(), " channels");
  CheckedProduct(shape.rows(), stride);
  row_stride = stride;
}

void Tensor::RequireType(weft_datatype expected, const char* role) const {
  Require(present(), role, " is missing");
  Require(datatype == expected, role, " has the type ", datatype, ", not ", expected);
}

void Tensor::RequireRank(weft_datatype expected, size_t rank, const char* role) const {
  RequireType(expected, role);
  Require(shape.rank() == rank, role, " has the shape ", shape, ", not one of rank ", rank);
}

void Tensor::RequireFloats(const Shape& expected, const char* role) const {
  RequireType(weft_datatype_fp32, role);
  Require(shape == expected, role, " has the shape ", shape, ", not ", expected);
}

}  // namespace weft
