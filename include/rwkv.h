/* rwkv.cpp's interface, as librwkv.so implements it. It runs RWKV 4 to 7 from rwkv.cpp's files.
 *
 * Errors   A failing call returns false or null, and leaves flags for rwkv_get_last_error.
 * Threads  A context serves one thread at a time; clone it for others. It survives fork().
 * Results  On one instruction-set tier, state and logits have the same bits however the tokens are
 *          divided among calls, and for any number of threads.
 *
 * Define RWKV_API_2023 before including this file to get the signatures of April 2023 instead.
 */
#ifndef RWKV_H_
#define RWKV_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef RWKV_API_2023
#include <stdio.h>
#endif

#define RWKV_API __attribute__((visibility("default")))

#define RWKV_FILE_MAGIC 0x67676d66
#define RWKV_FILE_VERSION_0 100
#define RWKV_FILE_VERSION_1 101
#define RWKV_FILE_VERSION_MIN RWKV_FILE_VERSION_0
#define RWKV_FILE_VERSION_MAX RWKV_FILE_VERSION_1
#ifdef RWKV_API_2023
#define RWKV_FILE_VERSION RWKV_FILE_VERSION_0
#else
#define RWKV_FILE_VERSION RWKV_FILE_VERSION_MAX
#endif

#ifdef __cplusplus
extern "C" {
#endif

struct rwkv_context;

/* ---- Errors --------------------------------------------------------------------------------
 *
 * A null context stands for the calling thread, which is where loading, cloning and quantizing
 * report. */

/* A category in the second byte, and a cause or 0 in the first. Both are numbers, not bits. */
enum rwkv_error_flags {
  RWKV_ERROR_NONE = 0,

  RWKV_ERROR_ARGS = 1 << 8,
  RWKV_ERROR_FILE = 2 << 8,
  RWKV_ERROR_MODEL = 3 << 8,
  RWKV_ERROR_MODEL_PARAMS = 4 << 8,
  RWKV_ERROR_GRAPH = 5 << 8,
  RWKV_ERROR_CTX = 6 << 8,

  RWKV_ERROR_ALLOC = 1,
  RWKV_ERROR_FILE_OPEN = 2,
  RWKV_ERROR_FILE_STAT = 3,
  RWKV_ERROR_FILE_READ = 4,
  RWKV_ERROR_FILE_WRITE = 5,
  RWKV_ERROR_FILE_MAGIC = 6,
  RWKV_ERROR_FILE_VERSION = 7,
  RWKV_ERROR_DATA_TYPE = 8,
  RWKV_ERROR_UNSUPPORTED = 9,
  RWKV_ERROR_SHAPE = 10,
  RWKV_ERROR_DIMENSION = 11,
  RWKV_ERROR_KEY = 12,
  RWKV_ERROR_DATA = 13,
  RWKV_ERROR_PARAM_MISSING = 14
};

/* Returns the flags of the latest call that could fail, and clears them. */
RWKV_API enum rwkv_error_flags rwkv_get_last_error(struct rwkv_context* ctx);

/* Whether messages go to stderr. At first they do for a thread, and do not for a loaded context. */
RWKV_API void rwkv_set_print_errors(struct rwkv_context* ctx, bool print_errors);
RWKV_API bool rwkv_get_print_errors(const struct rwkv_context* ctx);

/* ---- Contexts ------------------------------------------------------------------------------ */

/* `n_threads` is capped at the number of CPUs, and 0 chooses. `n_gpu_layers` is ignored. */
RWKV_API struct rwkv_context* rwkv_init_from_file(const char* model_file_path, uint32_t n_threads,
                                                  uint32_t n_gpu_layers);

/* The clone shares the weights, and starts with the same print setting. */
RWKV_API struct rwkv_context* rwkv_clone_context(struct rwkv_context* ctx, uint32_t n_threads);

/* Accepts null. A context and its clones may be freed in any order. */
RWKV_API void rwkv_free(struct rwkv_context* ctx);

RWKV_API size_t rwkv_get_n_vocab(const struct rwkv_context* ctx);
RWKV_API size_t rwkv_get_n_embed(const struct rwkv_context* ctx);
RWKV_API size_t rwkv_get_n_layer(const struct rwkv_context* ctx);

/* These count floats. The last two are the older names of the first two. */
RWKV_API size_t rwkv_get_state_len(const struct rwkv_context* ctx);
RWKV_API size_t rwkv_get_logits_len(const struct rwkv_context* ctx);
RWKV_API uint32_t rwkv_get_state_buffer_element_count(const struct rwkv_context* ctx);
RWKV_API uint32_t rwkv_get_logits_buffer_element_count(const struct rwkv_context* ctx);

/* ---- Evaluation ----------------------------------------------------------------------------
 *
 * A null `state_in` is the initial state. A null `state_out` or `logits_out` is not wanted; leaving
 * out the logits saves their cost. The two states may be one buffer, which is fastest.
 *
 * A rejected call writes nothing. Logits that are not finite are written, with the state, and fail
 * the call with RWKV_ERROR_MODEL | RWKV_ERROR_DATA. */

/* Writes the initial state, which is not all zeros in version 4. */
RWKV_API void rwkv_init_state(const struct rwkv_context* ctx, float* state);

RWKV_API bool rwkv_eval(struct rwkv_context* ctx, uint32_t token, const float* state_in,
                        float* state_out, float* logits_out);

/* Gives the state and logits after the last token. Any length above 0 runs in bounded memory. Null
 * `tokens` only reserves the memory for that length. */
RWKV_API bool rwkv_eval_sequence(struct rwkv_context* ctx, const uint32_t* tokens,
                                 size_t sequence_len, const float* state_in, float* state_out,
                                 float* logits_out);

/* The same. `chunk_size` must be above 0, and has no other effect. */
RWKV_API bool rwkv_eval_sequence_in_chunks(struct rwkv_context* ctx, const uint32_t* tokens,
                                           size_t sequence_len, size_t chunk_size,
                                           const float* state_in, float* state_out,
                                           float* logits_out);

/* ---- Tools --------------------------------------------------------------------------------- */

/* Quantizes an FP32 or FP16 file to "Q4_0", "Q4_1", "Q4_1_O", "Q5_0", "Q5_1" or "Q8_0". The output
 * is replaced only on success, and may be the input. Lists the tensors if the thread prints. */
RWKV_API bool rwkv_quantize_model_file(const char* model_file_path_in,
                                       const char* model_file_path_out, const char* format_name);

/* Static text on the instructions in use, such as "AVX=1 AVX2=1 ...". */
RWKV_API const char* rwkv_get_system_info_string(void);

/* ---- April 2023 ---------------------------------------------------------------------------- */

#ifdef RWKV_API_2023

/* That interface has no error flags, so its contexts print. */
static inline struct rwkv_context* rwkv_init_from_file_2023(const char* model_file_path,
                                                            uint32_t n_threads) {
  struct rwkv_context* ctx = rwkv_init_from_file(model_file_path, n_threads, 0);
  if (ctx) rwkv_set_print_errors(ctx, true);
  return ctx;
}

static inline bool rwkv_eval_2023(struct rwkv_context* ctx, int32_t token, float* state_in,
                                  float* state_out, float* logits_out) {
  if (state_out && logits_out) {
    return rwkv_eval(ctx, (uint32_t)token, state_in, state_out, logits_out);
  }
  if (rwkv_get_print_errors(ctx)) fputs("rwkv: state_out or logits_out is null\n", stderr);
  return false;
}

/* `q_type` is 2 for Q4_0, 3 for Q4_1 or 4 for Q4_1_O. */
static inline bool rwkv_quantize_model_file_2023(const char* model_file_path_in,
                                                 const char* model_file_path_out, uint32_t q_type) {
  static const char* const names[] = {"Q4_0", "Q4_1", "Q4_1_O"};
  char unknown[16];
  snprintf(unknown, sizeof(unknown), "type %u", q_type);
  return rwkv_quantize_model_file(model_file_path_in, model_file_path_out,
                                  q_type >= 2 && q_type <= 4 ? names[q_type - 2] : unknown);
}

/* "AVX = 1 | AVX2 = 1 | ...", in a buffer of the calling thread. */
static inline const char* rwkv_get_system_info_string_2023(void) {
  static __thread char text[512];
  const char* rest = rwkv_get_system_info_string();
  char name[32];
  char value[32];
  int consumed = 0;
  size_t length = 0;
  while (length < sizeof(text) && sscanf(rest, " %31[^=]=%31s%n", name, value, &consumed) == 2) {
    length += (size_t)snprintf(text + length, sizeof(text) - length, "%s = %s | ", name, value);
    rest += consumed;
  }
  return text;
}

#define rwkv_init_from_file rwkv_init_from_file_2023
#define rwkv_eval rwkv_eval_2023
#define rwkv_quantize_model_file rwkv_quantize_model_file_2023
#define rwkv_get_system_info_string rwkv_get_system_info_string_2023

#endif /* RWKV_API_2023 */

#ifdef __cplusplus
}
#endif

#endif /* RWKV_H_ */
