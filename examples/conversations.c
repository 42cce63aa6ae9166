/* Usage: conversations MODEL [CHAT_FORMAT]. Serves eight chats from one copy of the weights.
 *
 * Each step is one batch, in which some conversations bring a user's whole turn and the others the
 * last token of their answer. So the weights are read once for all of them. */
#include <string.h>
#include <weft_llm.h>

#include "support.h"

enum { kConversations = 8, kTurns = 2, kMaxAnswerTokens = 32, kTranscriptBytes = 4096 };

static const char* const kQuestions[kConversations][kTurns] = {
    {"Who was the king?", "And his son?"},  {"What is a loom?", "Who made it?"},
    {"Name a river.", "Where does it go?"}, {"Tell me a proverb.", "What does it mean?"},
    {"How is bread made?", "And wine?"},    {"Count to three.", "Go on."},
    {"Sing a song.", "Once more."},         {"What comes after night?", "And then?"},
};

struct Conversation {
  const char* const* questions;
  weft_llm_sequence_t sequence;
  weft_llm_stream_t chat;
  weft_llm_sampler_t sampler;
  size_t turn;
  size_t answer_tokens; /* so far in this turn */
  int32_t last_token;
  char transcript[kTranscriptBytes];
};

/* A server would send this to its client. */
static void Send(struct Conversation* conversation, const char* text, size_t size) {
  const size_t used = strlen(conversation->transcript);
  snprintf(conversation->transcript + used, kTranscriptBytes - used, "%.*s", (int)size, text);
}

static struct weft_llm_request NextRequest(struct Conversation* conversation, float* logits) {
  struct weft_llm_request request = {conversation->sequence, 1, &conversation->last_token,
                                     weft_llm_output_last, logits};
  if (conversation->answer_tokens == 0) {
    const char* question = conversation->questions[conversation->turn];
    Check(weft_llm_encode_turn(conversation->chat, strlen(question), question, &request.num_tokens,
                               &request.tokens));
    Send(conversation, "\n> ", 3);
    Send(conversation, question, strlen(question));
    Send(conversation, "\n", 1);
  }
  return request;
}

static void Answer(struct Conversation* conversation, size_t vocabulary, const float* logits) {
  const int is_last = ++conversation->answer_tokens == kMaxAnswerTokens;
  struct weft_llm_piece piece;
  Check(weft_llm_sample_next(conversation->sampler, conversation->sequence, vocabulary, logits,
                             &conversation->last_token));
  Check(weft_llm_read_token(conversation->chat, conversation->last_token, is_last, &piece));
  Send(conversation, piece.text, piece.text_size);
  if (is_last || piece.stop != weft_llm_stop_none) {
    ++conversation->turn;
    conversation->answer_tokens = 0;
  }
}

static void Serve(weft_llm_model_t model, struct Conversation* conversations) {
  struct weft_llm_model_info info;
  Check(weft_llm_get_model_info(model, &info));
  float* logits = malloc(kConversations * info.vocabulary_size * sizeof *logits);

  /* One more user arrives at each step. */
  for (size_t step = 0, count = 1; step < kConversations || count > 0; ++step) {
    struct Conversation* active[kConversations];
    struct weft_llm_request requests[kConversations];
    count = 0;
    for (size_t i = 0; i < kConversations && i <= step; ++i) {
      if (conversations[i].turn == kTurns) continue;
      requests[count] = NextRequest(&conversations[i], logits + count * info.vocabulary_size);
      active[count++] = &conversations[i];
    }
    Check(weft_llm_evaluate(model, count, requests));
    for (size_t i = 0; i < count; ++i) Answer(active[i], info.vocabulary_size, requests[i].logits);
  }
  free(logits);
}

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    fprintf(stderr, "usage: conversations MODEL [CHAT_FORMAT]\n");
    return 2;
  }
  Check(weft_initialize(NULL));
  pthreadpool_t pool = pthreadpool_create(weft_get_default_thread_count());
  weft_llm_model_t model;
  weft_llm_tokenizer_t tokenizer;
  Check(weft_llm_load_model_and_tokenizer(argv[1], NULL, pool, &model, &tokenizer));

  static struct Conversation conversations[kConversations];
  for (size_t i = 0; i < kConversations; ++i) {
    conversations[i].questions = kQuestions[i];
    Check(weft_llm_create_sequence(model, &conversations[i].sequence));
    Check(weft_llm_create_chat(tokenizer, argv[2], NULL, &conversations[i].chat));
    Check(weft_llm_create_sampler(/*temperature=*/0, /*top_k=*/0, /*top_p=*/1, /*seed=*/0,
                                  &conversations[i].sampler));
  }
  Serve(model, conversations);

  for (size_t i = 0; i < kConversations; ++i) {
    printf("---- Conversation %zu%s\n", i + 1, conversations[i].transcript);
    weft_llm_delete_sampler(conversations[i].sampler);
    weft_llm_delete_stream(conversations[i].chat);
    weft_llm_delete_sequence(conversations[i].sequence);
  }
  weft_llm_delete_tokenizer(tokenizer);
  weft_llm_delete_model(model);
  pthreadpool_destroy(pool);
  return 0;
}
