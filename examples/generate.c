/* Usage: generate MODEL PROMPT. Streams the likeliest continuation. */
#include <string.h>
#include <weft_llm.h>

#include "support.h"

static int Print(void* stream, int32_t token, size_t size, const char* text) {
  (void)token;
  fwrite(text, 1, size, stream);
  return fflush(stream); /* Anything but 0 stops the generation. */
}

/* Asks for the count first. The caller frees the tokens. */
static int32_t* Tokenize(weft_llm_tokenizer_t tokenizer, const char* text, size_t* count) {
  const uint32_t flags = WEFT_LLM_FLAG_ADD_BEGIN;
  const enum weft_status status =
      weft_llm_tokenize(tokenizer, strlen(text), text, flags, 0, NULL, count);
  if (status != weft_status_reallocation_required) Check(status);
  int32_t* tokens = malloc(*count * sizeof *tokens);
  Check(weft_llm_tokenize(tokenizer, strlen(text), text, flags, *count, tokens, count));
  return tokens;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: generate MODEL PROMPT\n");
    return 2;
  }
  Check(weft_initialize(NULL));
  pthreadpool_t pool = pthreadpool_create(weft_get_default_thread_count());

  weft_llm_model_t model;
  struct weft_llm_generation generation = {.max_tokens = 64, .callback = Print, .context = stdout};
  Check(weft_llm_load_model_and_tokenizer(argv[1], NULL, pool, &model, &generation.tokenizer));
  Check(weft_llm_create_sequence(model, &generation.sequence));
  Check(weft_llm_create_sampler(/*temperature=*/0, /*top_k=*/0, /*top_p=*/1, /*seed=*/0,
                                &generation.sampler));

  int32_t* prompt = Tokenize(generation.tokenizer, argv[2], &generation.num_prompt_tokens);
  generation.prompt_tokens = prompt;
  Check(weft_llm_generate(model, &generation, NULL));
  printf("\n");

  free(prompt);
  weft_llm_delete_sampler(generation.sampler);
  weft_llm_delete_sequence(generation.sequence);
  weft_llm_delete_tokenizer(generation.tokenizer);
  weft_llm_delete_model(model);
  pthreadpool_destroy(pool);
  return 0;
}
