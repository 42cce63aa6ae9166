// weft run: streams the continuation of a prompt.

#include <cinttypes>
#include <cstdio>

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/loaded_model.h"

namespace weft::cli {
namespace {

using OwnedSampler = Owned<weft_llm_sampler_t, weft_llm_delete_sampler>;

struct Progress {
  Stopwatch stopwatch;
  size_t tokens = 0;
  double first_token_seconds = 0;
  bool in_line = false;  // Whether the output ends in the middle of a line.
};

OwnedSampler CreateSampler(const RunFlags& flags) {
  try {
    return CreateOwned<OwnedSampler>(weft_llm_create_sampler, flags.temperature, flags.top_k,
                                     flags.top_p, flags.seed);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

int PrintToken(void* context, int32_t /*token*/, size_t text_size, const char* text) {
  Progress& progress = *static_cast<Progress*>(context);
  if (++progress.tokens == 1) progress.first_token_seconds = progress.stopwatch.Seconds();
  if (text_size == 0) return 0;
  progress.in_line = text[text_size - 1] != '\n';
  std::fwrite(text, 1, text_size, stdout);
  return std::fflush(stdout);
}

void PrintFigures(const Progress& progress, size_t prompt_tokens, const RunFlags& flags) {
  std::fprintf(stderr, "%sprompt: %zu tokens, %.1f/s; generated: %zu tokens",
               progress.in_line ? "\n" : "", prompt_tokens,
               static_cast<double>(prompt_tokens) / progress.first_token_seconds, progress.tokens);
  // The first token comes from the prompt's logits.
  if (progress.tokens > 1) {
    const double seconds = progress.stopwatch.Seconds() - progress.first_token_seconds;
    std::fprintf(stderr, ", %.1f/s", static_cast<double>(progress.tokens - 1) / seconds);
  }
  if (flags.temperature != 0) std::fprintf(stderr, "; seed: %" PRIu64, flags.seed);
  std::fputc('\n', stderr);
}

}  // namespace

void Run(const ModelFlags& model, const RunFlags& flags) {
  const OwnedSampler sampler = CreateSampler(flags);
  const std::string text = ReadText(flags.prompt);
  LoadedModel loaded(model);
  const std::vector<int32_t> prompt = Encode(loaded.Tokenizer(), text, WEFT_LLM_FLAG_ADD_BEGIN);
  if (flags.max_tokens == 0) return;  // To the library, 0 means no limit.

  const OwnedSequence sequence = loaded.NewSequence();
  Progress progress;
  const weft_llm_generation generation = {.sequence = sequence.get(),
                                          .tokenizer = loaded.Tokenizer(),
                                          .sampler = sampler.get(),
                                          .num_prompt_tokens = prompt.size(),
                                          .prompt_tokens = prompt.data(),
                                          .max_tokens = flags.max_tokens,
                                          .callback = PrintToken,
                                          .context = &progress};
  weft_llm_stop stop{};
  ThrowIfFailed(weft_llm_generate(loaded.get(), &generation, &stop));
  FlushOutput();
  PrintFigures(progress, prompt.size(), flags);
  if (stop == weft_llm_stop_context_limit) {
    std::fprintf(stderr, "weft: note: stopped at the model's context limit of %zu tokens\n",
                 loaded.info().context_limit);
  }
}

}  // namespace weft::cli
