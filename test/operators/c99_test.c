/* weft.h serves a strict C99 program. */
#include <stdio.h>

#include "weft.h"

int main(void) {
  const size_t a_dims[] = {2, 2};
  const size_t b_dims[] = {2};
  const float a[] = {1, 2, 3, 4};
  const float b[] = {10, 20};
  float sum[4] = {0};
  weft_operator_t op = NULL;
  if (weft_initialize(NULL) != weft_status_success ||
      weft_create_binary(weft_datatype_fp32, weft_binary_add, 0, &op) != weft_status_success ||
      weft_reshape_binary(op, 2, a_dims, 1, b_dims, NULL) != weft_status_success ||
      weft_setup_binary(op, a, b, sum) != weft_status_success ||
      weft_run_operator(op, NULL) != weft_status_success ||
      weft_delete_operator(op) != weft_status_success) {
    fprintf(stderr, "%s\n", weft_last_error());
    return 1;
  }
  printf("%g %g %g %g\n", sum[0], sum[1], sum[2], sum[3]);
  return sum[0] == 11 && sum[1] == 22 && sum[2] == 13 && sum[3] == 24 ? 0 : 1;
}
