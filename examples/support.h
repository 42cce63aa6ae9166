/* What the examples share. */
#ifndef EXAMPLES_SUPPORT_H_
#define EXAMPLES_SUPPORT_H_

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft.h>

/* Exits with Weft's message unless a call succeeded. */
static inline void Check(enum weft_status status) {
  if (status == weft_status_success) return;
  fprintf(stderr, "%s\n", weft_last_error());
  exit(1);
}

/* Stands in for trained weights and real inputs: the next numbers of a fixed series. */
static inline void Fill(float* values, size_t count, float limit) {
  static uint32_t state = 1;
  for (size_t i = 0; i < count; ++i) {
    state = state * 1664525U + 1013904223U;
    values[i] = limit * (state / 2147483648.0F - 1);
  }
}

/* Prints the first few channels of each row. */
static inline void PrintRows(const float* values, size_t rows, size_t channels) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < 6; ++i) printf("%9.4f", values[row * channels + i]);
    printf("\n");
  }
}

#endif /* EXAMPLES_SUPPORT_H_ */
