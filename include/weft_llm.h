/* Weft: language models, tokenizers and text generation.
 *
 * Start      Call weft_initialize first.
 * Errors     As in weft.h: every call returns a status, weft_last_error() names the cause of a
 *            failure, and a rejected call has changed nothing.
 * Lifetimes  Objects may be deleted in any order, and deleting null does nothing.
 * Threads    A model, with its sequences, serves one thread at a time, and so does a sampler. Any
 *            number of threads may share a tokenizer.
 * Results    On one instruction-set tier, a sequence's logits do not depend on the thread count, on
 *            how its tokens are divided among calls and chunks, or on the rest of a batch.
 * Structs    In a struct that the caller fills, zero is the default of every field.
 */
#ifndef WEFT_LLM_H_
#define WEFT_LLM_H_

#include "weft.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Models --------------------------------------------------------------------------------
 *
 * rwkv.cpp .bin         RWKV 4, 5.1, 5.2, 6 and 7
 * GGUF                  rwkv7, llama and gpt2
 * Hugging Face folder   llama, mistral and gpt2, with safetensors
 *
 * A setting in the file that would change the result is either honoured or refused by name. */

typedef struct weft_llm_model* weft_llm_model_t;

struct weft_llm_model_options {
  /* Converts matrices to this weight type while loading; the default keeps the file's types.
   * Vectors, position embeddings and RWKV's low-rank matrices keep their precision, and the output
   * matrix takes q6_k in place of a narrower type. A matrix whose width is no whole number of
   * blocks takes q5_0 for q4_k and q8_0 for q6_k, or else stays as it is; nuq fits any width. */
  enum weft_datatype weight_type;
  /* How many tokens go through the model at once. This bounds memory and changes no result. */
  size_t chunk_tokens;
  /* WEFT_FLAG_PRECISE keeps activations and the KV cache in f32. WEFT_FLAG_PROFILE times each node
   * of the model's runtime. */
  uint32_t flags;
};

/* `options` may be null. The model uses `pool` for loading and evaluating, so the pool must outlive
 * it. The weights are copied, and the file is closed on return. */
enum weft_status weft_llm_load_model(const char* path, const struct weft_llm_model_options* options,
                                     pthreadpool_t pool, weft_llm_model_t* model_out);
enum weft_status weft_llm_delete_model(weft_llm_model_t model);

/* The part of a loaded model's weights that has one type. */
struct weft_llm_weight_share {
  enum weft_datatype datatype;
  size_t parameters;
  size_t bytes;
};

/* The pointers are valid until the model is deleted. */
struct weft_llm_model_info {
  const char* architecture; /* "llama", "gpt2", "rwkv4", "rwkv5.1", "rwkv5.2", "rwkv6", "rwkv7" */
  size_t vocabulary_size;   /* the length of a row of logits */
  size_t width;
  size_t layers;
  size_t context_limit; /* the most tokens in a sequence; 0 for no limit */
  size_t chunk_tokens;
  size_t state_bytes; /* of each sequence's recurrent state */
  size_t page_bytes;  /* of KV cache, for each WEFT_PAGE_POSITIONS tokens of a sequence */
  size_t num_weight_shares;
  const struct weft_llm_weight_share* weight_shares;
  const char* fallbacks; /* one line on the matrices too narrow for `weight_type`, or empty */
};

enum weft_status weft_llm_get_model_info(weft_llm_model_t model,
                                         struct weft_llm_model_info* info_out);

/* Lends the model's runtime, only for the functions of weft.h that look inside one. */
enum weft_status weft_llm_get_runtime(weft_llm_model_t model, weft_runtime_t* runtime_out);

/* ---- Sequences -----------------------------------------------------------------------------
 *
 * A sequence is what a model remembers of one text: recurrent state, or a KV cache that grows with
 * use. Any number of sequences share their model's weights. */

typedef struct weft_llm_sequence* weft_llm_sequence_t;

enum weft_status weft_llm_create_sequence(weft_llm_model_t model,
                                          weft_llm_sequence_t* sequence_out);
enum weft_status weft_llm_delete_sequence(weft_llm_sequence_t sequence);

/* Makes a sequence as new, even a failed one. It keeps its memory for the next text. */
enum weft_status weft_llm_reset_sequence(weft_llm_sequence_t sequence);

struct weft_llm_sequence_info {
  size_t length; /* tokens evaluated since the last reset */
  int failed;    /* whether any of their logits were not finite */
};

enum weft_status weft_llm_get_sequence_info(weft_llm_sequence_t sequence,
                                            struct weft_llm_sequence_info* info_out);

enum weft_llm_output {
  weft_llm_output_none = 0,
  weft_llm_output_last = 1, /* logits [vocabulary_size], after the last token */
  weft_llm_output_all = 2   /* logits [num_tokens, vocabulary_size] */
};

struct weft_llm_request {
  weft_llm_sequence_t sequence;
  size_t num_tokens; /* may be 0, but not with weft_llm_output_last */
  const int32_t* tokens;
  enum weft_llm_output output;
  float* logits;
};

/* Appends tokens to distinct sequences of `model`: any mix of prompts and single tokens, of any
 * length. A token outside the vocabulary, a sequence that would pass the context limit and a failed
 * sequence each reject the whole call.
 *
 * NaN or infinite logits give weft_status_not_finite. The sequences that produced them stay failed
 * until they are reset; the other requests have completed.
 *
 * Allocates only for new pages of KV cache and for a batch larger than those before it. */
enum weft_status weft_llm_evaluate(weft_llm_model_t model, size_t num_requests,
                                   const struct weft_llm_request* requests);

/* ---- Tokenizers ---------------------------------------------------------------------------- */

typedef struct weft_llm_tokenizer* weft_llm_tokenizer_t;

/* `path` is a tokenizer.json, an RWKV World vocabulary, or a model, whose weights are not read. A
 * model with 256 tokens and no tokenizer takes bytes as tokens. */
enum weft_status weft_llm_load_tokenizer(const char* path, weft_llm_tokenizer_t* tokenizer_out);
enum weft_status weft_llm_delete_tokenizer(weft_llm_tokenizer_t tokenizer);

/* Fails if the tokenizer's size shows that it cannot belong to the model. */
enum weft_status weft_llm_check_tokenizer(weft_llm_model_t model, weft_llm_tokenizer_t tokenizer);

/* Start with the begin token, if the model wants one. */
#define WEFT_LLM_FLAG_ADD_BEGIN 0x100u
/* Read text such as "<|im_end|>" as the control token that it spells. Not for users' text. */
#define WEFT_LLM_FLAG_PARSE_CONTROL 0x200u

/* `text` may hold any bytes. Sets `num_tokens_out`; if that exceeds `capacity`, writes no tokens
 * and returns weft_status_reallocation_required. */
enum weft_status weft_llm_tokenize(weft_llm_tokenizer_t tokenizer, size_t text_size,
                                   const char* text, uint32_t flags, size_t capacity,
                                   int32_t* tokens, size_t* num_tokens_out);

/* What a token adds to a text, which may be part of a character. Control tokens and ids without an
 * entry add nothing. The bytes have no terminator, and live as long as the tokenizer. */
enum weft_status weft_llm_get_token_bytes(weft_llm_tokenizer_t tokenizer, int32_t token,
                                          size_t* size_out, const char** bytes_out);

/* ---- Sampling ------------------------------------------------------------------------------ */

typedef struct weft_llm_sampler* weft_llm_sampler_t;

/* The settings apply in this order. Among equal logits, the lower id ranks first. */
enum weft_status weft_llm_create_sampler(
    float temperature, /* 0 takes the best token */
    size_t top_k,      /* keeps this many of the best tokens; 0 keeps all */
    float top_p,       /* keeps the fewest best tokens that hold this share of the probability */
    uint64_t seed, weft_llm_sampler_t* sampler_out);
enum weft_status weft_llm_delete_sampler(weft_llm_sampler_t sampler);

/* A logit of minus infinity bans its token. */
enum weft_status weft_llm_sample(weft_llm_sampler_t sampler, size_t num_logits, const float* logits,
                                 int32_t* token_out);

/* ---- Generation ---------------------------------------------------------------------------- */

/* Receives a token and the text that it completes, which has no terminator and never ends inside a
 * UTF-8 character. Returns 0 to go on. It must not change the sequence, or delete what is in use.
 */
typedef int (*weft_llm_token_callback)(void* context, int32_t token, size_t text_size,
                                       const char* text);

struct weft_llm_generation {
  weft_llm_sequence_t sequence;
  weft_llm_tokenizer_t tokenizer;
  weft_llm_sampler_t sampler;
  size_t num_prompt_tokens; /* at least 1 */
  const int32_t* prompt_tokens;
  size_t max_tokens; /* 0 for no limit */
  weft_llm_token_callback callback;
  void* context;
};

enum weft_llm_stop {
  weft_llm_stop_end_token = 0, /* the callback has received it, with no text */
  weft_llm_stop_max_tokens = 1,
  weft_llm_stop_context_limit = 2,
  weft_llm_stop_callback = 3
};

/* Appends the prompt to the sequence, then samples tokens and hands each to the callback. The last
 * token is not yet part of the sequence: to continue, start the next prompt with it. If it is the
 * whole prompt, the text goes on even from the middle of a character. After a failure, the sequence
 * keeps what was evaluated until then. `stop_out` may be null. */
enum weft_status weft_llm_generate(weft_llm_model_t model,
                                   const struct weft_llm_generation* generation,
                                   enum weft_llm_stop* stop_out);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* WEFT_LLM_H_ */
