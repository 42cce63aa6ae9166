/* Weft: language models, tokenizers and text generation.
 *
 * Start      Call weft_initialize first.
 * Errors     As in weft.h: every call returns a status, weft_last_error() names the cause of a
 *            failure, and a rejected call has changed nothing.
 * Lifetimes  Objects may be deleted in any order, and deleting null does nothing.
 * Threads    A model, with its sequences, serves one thread at a time, but for weft_llm_cancel. So
 *            do a sampler and a stream. Any number of threads may share a tokenizer.
 * Results    On one instruction-set tier, a sequence's logits do not depend on the thread count, on
 *            how its tokens are divided among calls and chunks, on the rest of a batch, or on
 *            whether it was cloned, rewound or restored.
 * Structs    In a struct that the caller fills, zero is the default of every field. The exception
 *            is weft_llm_sampling, whose defaults come from a function.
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
 * Files           GGUF, safetensors, .pth, rwkv.cpp .bin, or a Hugging Face folder
 * Architectures   Llama, Mistral, Qwen 2 and 3, Gemma 3, gpt-oss, GPT-2, and RWKV 4 to 7
 *
 * A setting in the file that would change the result is either honoured or refused by name. */

typedef struct weft_llm_model* weft_llm_model_t;

struct weft_llm_model_options {
  /* Converts matrices while loading, choosing their types as weft_llm_quantize does; the default
   * keeps the file's types. Sensitive tensors keep more precision, and a matrix whose width is no
   * whole number of blocks takes a type that fits. */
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
  const char* architecture; /* such as "llama", "gemma3" or "rwkv7" */
  size_t vocabulary_size;   /* the length of a row of logits */
  size_t width;
  size_t layers;
  size_t context_limit; /* the most tokens in a sequence; 0 for no limit */
  size_t chunk_tokens;
  size_t state_bytes; /* of each sequence's recurrent state */
  size_t page_bytes;  /* of KV cache, for each WEFT_PAGE_POSITIONS tokens in all layers */
  size_t num_weight_shares;
  const struct weft_llm_weight_share* weight_shares;
  const char* fallbacks; /* one line on the matrices too narrow for `weight_type`, or empty */
};

enum weft_status weft_llm_get_model_info(weft_llm_model_t model,
                                         struct weft_llm_model_info* info_out);

/* Lends the model's runtime, only for the functions of weft.h that look inside one. */
enum weft_status weft_llm_get_runtime(weft_llm_model_t model, weft_runtime_t* runtime_out);

struct weft_llm_quantization {
  /* A type, or a mixture such as "q4_k_m", in either case. */
  const char* type;
  /* A tokenizer's file, for a model that holds none. May be null. */
  const char* tokenizer_path;
  /* Null, or told how many weights are done. Returns 0 to go on, or else cancels the call. */
  int (*progress)(void* context, size_t done, size_t total);
  void* context;
};

struct weft_llm_quantization_report {
  size_t parameters;
  size_t input_bytes;
  size_t output_bytes;
  char fallbacks[512]; /* one line on the matrices too narrow for the type, or empty */
};

/* Writes a model as GGUF, or an rwkv.cpp file as another, with a few tensors in memory at a time.
 * The output replaces an old file only once it is whole. `report_out` may be null. */
enum weft_status weft_llm_quantize(const char* input_path, const char* output_path,
                                   const struct weft_llm_quantization* quantization,
                                   pthreadpool_t pool,
                                   struct weft_llm_quantization_report* report_out);

/* ---- Sequences -----------------------------------------------------------------------------
 *
 * A sequence is what a model remembers of one text: its tokens, and recurrent state or a KV cache.
 * The cache grows with use, and layers with a sliding window keep only that. Any number of
 * sequences share their model's weights. */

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

/* The tokens evaluated so far. They are valid until the next call that is given the sequence. */
enum weft_status weft_llm_get_sequence_tokens(weft_llm_sequence_t sequence, size_t* num_tokens_out,
                                              const int32_t** tokens_out);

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
 * Allocates only for new pages of KV cache, when a sequence's length doubles, and for a batch
 * larger than those before it. */
enum weft_status weft_llm_evaluate(weft_llm_model_t model, size_t num_requests,
                                   const struct weft_llm_request* requests);

/* From now until weft_llm_resume, the model's calls return weft_status_cancelled before their next
 * chunk of tokens. A sequence's length then tells how many tokens it took; its state, and the
 * logits delivered, are those of exactly these. Any thread or signal handler may call the two. */
enum weft_status weft_llm_cancel(weft_llm_model_t model);
enum weft_status weft_llm_resume(weft_llm_model_t model);

/* ---- Branching and going back --------------------------------------------------------------
 *
 * These reject a failed sequence. */

/* The clone has the checkpoints too. The two share the KV cache of their common tokens. */
enum weft_status weft_llm_clone_sequence(weft_llm_sequence_t sequence,
                                         weft_llm_sequence_t* clone_out);

/* Keeps the first `length` tokens. That is free with a full KV cache, and with a sliding window
 * when going back up to 64 tokens from the greatest length reached. Where state was dropped, the
 * tokens are evaluated again, from the last checkpoint at or before `length` or from the start.
 * A cancelled rewind has changed nothing. */
enum weft_status weft_llm_rewind_sequence(weft_llm_model_t model, weft_llm_sequence_t sequence,
                                          size_t length);

#define WEFT_LLM_MAX_CHECKPOINTS 4

/* Keeps the present state for later rewinds, until one goes back past it. Of too many checkpoints,
 * the first and the latest stay. */
enum weft_status weft_llm_checkpoint_sequence(weft_llm_sequence_t sequence);

/* Rewinds to where `prompt` departs from the sequence, and sets `length_out` to the tokens kept.
 * The rest of the prompt is left to evaluate, and is at least its last token. */
enum weft_status weft_llm_match_sequence(weft_llm_model_t model, weft_llm_sequence_t sequence,
                                         size_t num_prompt_tokens, const int32_t* prompt,
                                         size_t* length_out);

/* ---- Saved sequences -----------------------------------------------------------------------
 *
 * A saved sequence has the tokens and the state, but no checkpoints. Any process on any tier can
 * restore it, given the same model with the same weight type and WEFT_FLAG_PRECISE. Data that is
 * damaged, or comes from another model, gives weft_status_file_invalid. */

/* Sets `size_out`; if that exceeds `capacity`, writes nothing and returns
 * weft_status_reallocation_required. Rejects a failed sequence. After a rewind, this may evaluate
 * the last tokens again, so that nothing is saved of those that were dropped. */
enum weft_status weft_llm_save_sequence(weft_llm_model_t model, weft_llm_sequence_t sequence,
                                        size_t capacity, void* data, size_t* size_out);
/* Creates a sequence. `data` needs no alignment. */
enum weft_status weft_llm_restore_sequence(weft_llm_model_t model, size_t size, const void* data,
                                           weft_llm_sequence_t* sequence_out);

/* The same bytes in a file, which replaces an old one only once it is whole. */
enum weft_status weft_llm_save_sequence_file(weft_llm_model_t model, weft_llm_sequence_t sequence,
                                             const char* path);
enum weft_status weft_llm_restore_sequence_file(weft_llm_model_t model, const char* path,
                                                weft_llm_sequence_t* sequence_out);

/* ---- Tokenizers ---------------------------------------------------------------------------- */

typedef struct weft_llm_tokenizer* weft_llm_tokenizer_t;

/* `path` is a tokenizer.json, a SentencePiece model, an RWKV World vocabulary, or a model, whose
 * weights are not read. A model with 256 tokens and no tokenizer takes bytes as tokens. */
enum weft_status weft_llm_load_tokenizer(const char* path, weft_llm_tokenizer_t* tokenizer_out);
enum weft_status weft_llm_delete_tokenizer(weft_llm_tokenizer_t tokenizer);

/* Loads both from one reading of the file, and checks that they fit. `tokenizer_out` receives null
 * if the model holds no tokenizer. */
enum weft_status weft_llm_load_model_and_tokenizer(const char* path,
                                                   const struct weft_llm_model_options* options,
                                                   pthreadpool_t pool, weft_llm_model_t* model_out,
                                                   weft_llm_tokenizer_t* tokenizer_out);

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
struct weft_llm_sampling {
  /* For a token among the last `penalty_window` of the sequence, or anywhere in it if that is 0: */
  size_t penalty_window;
  float repetition_penalty; /* divides a positive logit and multiplies a negative one; 1 for none */
  float presence_penalty;   /* is subtracted once */
  float frequency_penalty;  /* is subtracted for each occurrence */

  float temperature; /* 0 takes the best token */
  size_t top_k;      /* keeps this many of the best tokens; 0 keeps all */
  float top_p;       /* keeps the fewest best tokens that hold this share of the probability */
  float min_p;       /* keeps the tokens that have this share of the best one's probability */
  uint64_t seed;
};

/* What the model's files recommend; otherwise temperature 0.8, top-k 40, top-p 0.95 and nothing
 * else. `tokenizer` may be null. */
enum weft_status weft_llm_get_default_sampling(weft_llm_tokenizer_t tokenizer,
                                               struct weft_llm_sampling* sampling_out);

enum weft_status weft_llm_create_sampler_with(const struct weft_llm_sampling* sampling,
                                              weft_llm_sampler_t* sampler_out);
/* Without penalties and min-p. */
enum weft_status weft_llm_create_sampler(float temperature, size_t top_k, float top_p,
                                         uint64_t seed, weft_llm_sampler_t* sampler_out);
enum weft_status weft_llm_delete_sampler(weft_llm_sampler_t sampler);

/* A logit of minus infinity bans its token. Penalties apply to the tokens of `sequence`. */
enum weft_status weft_llm_sample_next(weft_llm_sampler_t sampler, weft_llm_sequence_t sequence,
                                      size_t num_logits, const float* logits, int32_t* token_out);
/* Applies no penalties. */
enum weft_status weft_llm_sample(weft_llm_sampler_t sampler, size_t num_logits, const float* logits,
                                 int32_t* token_out);

/* ---- Streams and chats ---------------------------------------------------------------------
 *
 * A stream turns the tokens sampled for one sequence into text, and tells where that ends. A chat
 * is a stream that also turns a conversation into prompts. What people write stays text: it never
 * becomes a control token. */

typedef struct weft_llm_stream* weft_llm_stream_t;

enum weft_status weft_llm_create_stream(weft_llm_tokenizer_t tokenizer,
                                        weft_llm_stream_t* stream_out);
/* A null or empty `format` asks for the one that the model's template shows; if there is none, the
 * error lists the formats. A null `system_prompt` takes the template's own, if it has one. */
enum weft_status weft_llm_create_chat(weft_llm_tokenizer_t tokenizer, const char* format,
                                      const char* system_prompt, weft_llm_stream_t* chat_out);
enum weft_status weft_llm_delete_stream(weft_llm_stream_t stream);

/* The name of a chat format, or null past the last. */
const char* weft_llm_get_chat_format(size_t index);

/* The text ends before the first of these, however tokens divide it. They are copied, and replace
 * those of an earlier call. A chat format's own remain. */
enum weft_status weft_llm_set_stop_strings(weft_llm_stream_t stream, size_t num_strings,
                                           const char* const* strings);

enum weft_llm_stop {
  weft_llm_stop_end_token = 0, /* which has no text of its own */
  weft_llm_stop_max_tokens = 1,
  weft_llm_stop_context_limit = 2,
  weft_llm_stop_callback = 3,
  weft_llm_stop_string = 4,
  weft_llm_stop_none = 5 /* the text goes on */
};

/* The text has no terminator, never ends inside a UTF-8 character, and is valid until the stream's
 * next call. */
struct weft_llm_piece {
  size_t text_size;
  const char* text;
  enum weft_llm_stop stop; /* an end token, a string or none */
};

/* Gives the text that a sampled token completes. Text that may begin a stop string waits for a
 * later token, unless `is_last` is nonzero. */
enum weft_status weft_llm_read_token(weft_llm_stream_t stream, int32_t token, int is_last,
                                     struct weft_llm_piece* piece_out);

/* Gives the tokens to append to the chat's sequence for the user's next turn. They close the last
 * answer, even one that was cut short, and include its last token, which was read but must not have
 * been evaluated. They are valid until the next turn is encoded. A turn counts once a token of its
 * answer is read; until then, another may take its place. */
enum weft_status weft_llm_encode_turn(weft_llm_stream_t chat, size_t text_size, const char* text,
                                      size_t* num_tokens_out, const int32_t** tokens_out);

enum weft_llm_role {
  weft_llm_role_user = 0,
  weft_llm_role_assistant = 1,
  weft_llm_role_system = 2
};

struct weft_llm_message {
  enum weft_llm_role role;
  size_t text_size;
  const char* text;
};

/* As weft_llm_encode_turn, but for a whole conversation, which takes the place of the chat's own.
 * After an optional system message, user and assistant alternate; the first and the last turn are
 * the user's. weft_llm_match_sequence finds the part that a sequence already holds. */
enum weft_status weft_llm_encode_conversation(weft_llm_stream_t chat, size_t num_messages,
                                              const struct weft_llm_message* messages,
                                              size_t* num_tokens_out, const int32_t** tokens_out);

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

/* Appends the prompt to the sequence, then samples tokens and hands each to the callback. The last
 * token is not yet part of the sequence: to continue, start the next prompt with it. If it is the
 * whole prompt, the text goes on even from the middle of a character. After a failure or
 * weft_llm_cancel, the sequence keeps what was evaluated until then. `stop_out` may be null. */
enum weft_status weft_llm_generate(weft_llm_model_t model,
                                   const struct weft_llm_generation* generation,
                                   enum weft_llm_stop* stop_out);

/* The same, with the text and its end from `stream` in place of the generation's tokenizer. */
enum weft_status weft_llm_generate_stream(weft_llm_model_t model,
                                          const struct weft_llm_generation* generation,
                                          weft_llm_stream_t stream, enum weft_llm_stop* stop_out);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* WEFT_LLM_H_ */
