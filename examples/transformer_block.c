/* A Llama block as a subgraph. One runtime takes a prompt, then single tokens. */
#include <math.h>
#include <weft.h>

#include "support.h"

enum { kHeads = 4, kHeadSize = 16, kWidth = kHeads * kHeadSize, kHidden = 96 };
enum { kPromptTokens = 5, kTotalTokens = 8 };
enum { kInput, kPositions, kSequences, kPages, kOutput, kExternalCount };

static const uint32_t kNone = WEFT_INVALID_VALUE_ID;
static const struct weft_attention_params kAttention = {
    .heads = kHeads,
    .kv_heads = kHeads,
    .head_size = kHeadSize,
    .scale = 0.25F,
    .cache_type = weft_datatype_fp16,
};

static weft_subgraph_t graph;

static uint32_t Define(enum weft_datatype type, size_t rank, const size_t* dims,
                       uint32_t external_id, uint32_t flags) {
  uint32_t id;
  Check(weft_define_tensor_value(graph, type, rank, dims, NULL, external_id, flags, &id));
  return id;
}

/* The node that produces a value infers its shape. */
static uint32_t NewValue(void) { return Define(weft_datatype_fp32, 0, NULL, kNone, 0); }

static uint32_t Linear(uint32_t x, size_t outputs, size_t inputs) {
  static float matrix[kHidden * kWidth];
  Fill(matrix, outputs * inputs, 0.25F);
  weft_weights_t weights;
  Check(weft_pack_weights(weft_datatype_fp32, weft_datatype_fp32, outputs, inputs, matrix, 0, NULL,
                          &weights));
  const uint32_t y = NewValue();
  Check(weft_define_fully_connected(graph, -INFINITY, INFINITY, x, weights, kNone, y, 0));
  Check(weft_release_weights(weights));
  return y;
}

static uint32_t RmsNorm(uint32_t x) {
  const uint32_t y = NewValue();
  Check(weft_define_norm(graph, weft_norm_rms, 1, 1e-5F, x, kNone, kNone, y, 0));
  return y;
}

static uint32_t Rotate(uint32_t x, uint32_t table) {
  const size_t by_head[] = {0, kHeads, kHeadSize}, by_token[] = {0, kWidth};
  const uint32_t heads = NewValue(), rotated = NewValue(), y = NewValue();
  Check(weft_define_static_reshape(graph, 3, by_head, x, heads, 0));
  Check(weft_define_rope(graph, 0, heads, table, rotated, 0));
  Check(weft_define_static_reshape(graph, 2, by_token, rotated, y, 0));
  return y;
}

static uint32_t SelfAttention(uint32_t x) {
  double frequencies[kHeadSize / 2];
  const uint32_t table = NewValue(), y = NewValue();
  Check(weft_compute_rope_frequencies(kHeadSize, 10000, NULL, frequencies));
  Check(weft_define_rope_table(graph, kHeadSize, frequencies, 1, kPositions, table, 0));
  const uint32_t query = Rotate(Linear(x, kWidth, kWidth), table);
  const uint32_t key = Rotate(Linear(x, kWidth, kWidth), table);
  const uint32_t value = Linear(x, kWidth, kWidth);
  Check(weft_define_attention(graph, &kAttention, query, key, value, kNone, kSequences, kPages, y,
                              0));
  return Linear(y, kWidth, kWidth);
}

static uint32_t FeedForward(uint32_t x) {
  const uint32_t gate = NewValue(), hidden = NewValue();
  Check(weft_define_unary(graph, weft_unary_silu, Linear(x, kHidden, kWidth), gate, 0));
  Check(
      weft_define_binary(graph, weft_binary_multiply, gate, Linear(x, kHidden, kWidth), hidden, 0));
  return Linear(hidden, kWidth, kHidden);
}

static weft_runtime_t CreateBlock(pthreadpool_t pool) {
  const size_t one_row[] = {1, kWidth}, ones[] = {1, 1};
  Check(weft_create_subgraph(kExternalCount, 0, &graph));
  Define(weft_datatype_fp32, 2, one_row, kInput, WEFT_VALUE_FLAG_EXTERNAL_INPUT);
  Define(weft_datatype_int32, 1, ones, kPositions, WEFT_VALUE_FLAG_EXTERNAL_INPUT);
  Define(weft_datatype_sequence, 1, ones, kSequences, WEFT_VALUE_FLAG_EXTERNAL_INPUT);
  Define(weft_datatype_pointer, 2, ones, kPages, WEFT_VALUE_FLAG_EXTERNAL_INPUT);
  Define(weft_datatype_fp32, 0, NULL, kOutput, WEFT_VALUE_FLAG_EXTERNAL_OUTPUT);

  const uint32_t x = NewValue();
  Check(weft_define_binary(graph, weft_binary_add, kInput, SelfAttention(RmsNorm(kInput)), x, 0));
  Check(weft_define_binary(graph, weft_binary_add, x, FeedForward(RmsNorm(x)), kOutput, 0));

  weft_runtime_t runtime;
  Check(weft_create_runtime(graph, pool, 0, &runtime));
  Check(weft_delete_subgraph(graph));
  return runtime;
}

/* Appends `length` tokens to the sequence whose keys and values are in `page`. */
static void Step(weft_runtime_t runtime, void* page, uint32_t position, uint32_t length) {
  float input[kPromptTokens * kWidth], output[kPromptTokens * kWidth];
  int32_t positions[kPromptTokens];
  struct weft_sequence sequence = {.slot = 0, .position = position, .length = length};
  Fill(input, length * kWidth, 1);
  for (uint32_t i = 0; i < length; ++i) positions[i] = (int32_t)(position + i);

  const size_t dims[] = {length, kWidth};
  Check(weft_reshape_external_value(runtime, kInput, 2, dims));
  Check(weft_reshape_external_value(runtime, kPositions, 1, dims));
  Check(weft_reshape_runtime(runtime));
  const struct weft_external_value buffers[] = {
      {kInput, input}, {kPositions, positions}, {kSequences, &sequence},
      {kPages, &page}, {kOutput, output},
  };
  Check(weft_setup_runtime(runtime, kExternalCount, buffers));
  Check(weft_invoke_runtime(runtime));
  PrintRows(output, length, kWidth);
}

int main(void) {
  Check(weft_initialize(NULL));
  pthreadpool_t pool = pthreadpool_create(weft_get_default_thread_count());
  weft_runtime_t runtime = CreateBlock(pool);

  /* The cache is the caller's. One page holds WEFT_PAGE_POSITIONS tokens. */
  size_t page_bytes;
  Check(weft_get_attention_page_size(&kAttention, &page_bytes));
  void* page = malloc(page_bytes);

  Step(runtime, page, 0, kPromptTokens);
  for (uint32_t position = kPromptTokens; position < kTotalTokens; ++position) {
    Step(runtime, page, position, 1);
  }

  free(page);
  weft_delete_runtime(runtime);
  pthreadpool_destroy(pool);
  return 0;
}
