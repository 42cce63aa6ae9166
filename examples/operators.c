/* Quantizes and packs a matrix, then runs fully connected and RoPE as operators. */
#include <math.h>
#include <weft.h>

#include "support.h"

enum { kTokens = 3, kInputs = 64, kHeads = 2, kHeadSize = 16, kOutputs = kHeads * kHeadSize };

static weft_weights_t QuantizeAndPack(const float* matrix, pthreadpool_t pool) {
  /* These bytes are what a file would store. Packing can also quantize by itself. */
  size_t row_bytes;
  Check(weft_get_row_size(weft_datatype_q8_0, kInputs, &row_bytes));
  void* blocks = malloc(kOutputs * row_bytes);
  Check(weft_convert_values(weft_datatype_fp32, weft_datatype_q8_0, kOutputs * kInputs, matrix,
                            blocks, pool));

  weft_weights_t weights;
  Check(weft_pack_weights(weft_datatype_q8_0, weft_datatype_q8_0, kOutputs, kInputs, blocks, 0,
                          pool, &weights));
  free(blocks);
  return weights;
}

/* Each token's row holds cosines, then sines. */
static void FillRopeTable(float table[kTokens][kHeadSize]) {
  double frequencies[kHeadSize / 2];
  Check(weft_compute_rope_frequencies(kHeadSize, 10000, NULL, frequencies));
  for (int token = 0; token < kTokens; ++token) {
    for (int i = 0; i < kHeadSize / 2; ++i) {
      table[token][i] = (float)cos(token * frequencies[i]);
      table[token][kHeadSize / 2 + i] = (float)sin(token * frequencies[i]);
    }
  }
}

int main(void) {
  float matrix[kOutputs * kInputs], input[kTokens * kInputs], output[kTokens * kOutputs];
  float table[kTokens][kHeadSize];
  Check(weft_initialize(NULL));
  pthreadpool_t pool = pthreadpool_create(weft_get_default_thread_count());
  Fill(matrix, kOutputs * kInputs, 0.25F);
  Fill(input, kTokens * kInputs, 1);
  FillRopeTable(table);

  weft_operator_t project, rotate;
  weft_weights_t weights = QuantizeAndPack(matrix, pool);
  Check(weft_create_fully_connected(weft_datatype_fp32, kInputs, kOutputs, weights, NULL, -INFINITY,
                                    INFINITY, 0, &project));
  Check(weft_release_weights(weights)); /* The operator holds its own reference. */
  Check(weft_create_rope(weft_datatype_fp32, 0, &rotate));

  Check(weft_reshape_fully_connected(project, kTokens, pool));
  Check(weft_reshape_rope(rotate, 1, kTokens, kHeads, kHeadSize, pool));
  Check(weft_setup_fully_connected(project, input, output));
  Check(weft_setup_rope(rotate, output, table, output));
  Check(weft_run_operator(project, pool));
  Check(weft_run_operator(rotate, pool));
  PrintRows(output, kTokens, kOutputs);

  weft_delete_operator(project);
  weft_delete_operator(rotate);
  pthreadpool_destroy(pool);
  return 0;
}
