#include "src/operators/operator.h"

using namespace weft;

weft_status weft_create_row_sum(weft_datatype datatype, uint32_t flags, weft_operator_t* op_out) {
  const int64_t axis = -1;
  return weft_create_reduce(datatype, weft_reduce_sum, 1, &axis, flags | WEFT_FLAG_KEEP_DIMS,
                            op_out);
}

weft_status weft_reshape_row_sum(weft_operator_t op, size_t rows, size_t channels,
                                 size_t input_stride, pthreadpool_t pool) {
  return ReshapeRows(op, "reduce", rows, channels, input_stride, std::nullopt, pool);
}

weft_status weft_setup_row_sum(weft_operator_t op, const void* input, void* output) {
  return weft_setup_reduce(op, input, output);
}
