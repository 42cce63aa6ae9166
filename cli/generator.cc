#include "cli/generator.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <utility>
#include <vector>

#include "cli/io.h"
#include "cli/terminal/print.h"

namespace weft::cli {
namespace {

weft_llm_sampling SamplingOf(const GenerationFlags& flags, weft_llm_tokenizer_t tokenizer) {
  weft_llm_sampling defaults{};
  ThrowIfFailed(weft_llm_get_default_sampling(tokenizer, &defaults));
  return {
      .penalty_window = flags.penalty_window.value_or(defaults.penalty_window),
      .repetition_penalty = flags.repetition_penalty.value_or(defaults.repetition_penalty),
      .presence_penalty = flags.presence_penalty.value_or(defaults.presence_penalty),
      .frequency_penalty = flags.frequency_penalty.value_or(defaults.frequency_penalty),
      .temperature = flags.temperature.value_or(defaults.temperature),
      .top_k = flags.top_k.value_or(defaults.top_k),
      .top_p = flags.top_p.value_or(defaults.top_p),
      .min_p = flags.min_p.value_or(defaults.min_p),
      .seed = flags.seed,
  };
}

struct Progress {
  Stopwatch stopwatch;
  Generated generated;
};

int PrintToken(void* context, int32_t /*token*/, size_t text_size, const char* text) {
  auto& [stopwatch, generated] = *static_cast<Progress*>(context);
  generated.seconds = stopwatch.Seconds();
  if (++generated.tokens == 1) generated.first_token_seconds = generated.seconds;
  if (text_size == 0) return 0;
  generated.in_line = text[text_size - 1] != '\n';
  PrintGenerated({text, text_size});
  return std::fflush(stdout);
}

}  // namespace

void Validate(const GenerationFlags& flags) {
  if (std::ranges::count(flags.stop_strings, "") != 0) throw UsageError("--stop is empty");
  const weft_llm_sampling sampling = SamplingOf(flags, nullptr);
  try {
    CreateOwned<OwnedSampler>(weft_llm_create_sampler_with, &sampling);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

Generator::Generator(const LoadedModel& model, const GenerationFlags& flags, OwnedStream stream)
    : model_(model.get()),
      max_tokens_(flags.max_tokens),
      sampling_(SamplingOf(flags, model.Tokenizer())),
      sampler_(CreateOwned<OwnedSampler>(weft_llm_create_sampler_with, &sampling_)),
      sequence_(model.NewSequence()),
      stream_(std::move(stream)) {
  std::vector<const char*> strings;
  strings.reserve(flags.stop_strings.size());
  for (const std::string& string : flags.stop_strings) strings.push_back(string.c_str());
  ThrowIfFailed(weft_llm_set_stop_strings(stream_.get(), strings.size(), strings.data()));
}

Generated Generator::Generate(std::span<const int32_t> prompt) {
  Progress progress = {.generated = {.prompt_tokens = prompt.size()}};
  const weft_llm_generation generation = {.sequence = sequence(),
                                          .sampler = sampler_.get(),
                                          .num_prompt_tokens = prompt.size(),
                                          .prompt_tokens = prompt.data(),
                                          .max_tokens = max_tokens_,
                                          .callback = PrintToken,
                                          .context = &progress};
  weft_llm_stop stop{};
  const weft_status status = weft_llm_generate_stream(model_, &generation, stream(), &stop);
  if (status != weft_status_cancelled) {
    ThrowIfFailed(status);
    progress.generated.stop = stop;
  }
  FlushOutput();
  return progress.generated;
}

void Generator::PrintFigures(const Generated& generated) const {
  std::fprintf(stderr, "prompt: %zu tokens, %.1f/s; generated: %zu tokens", generated.prompt_tokens,
               static_cast<double>(generated.prompt_tokens) / generated.first_token_seconds,
               generated.tokens);
  // The first token comes from the prompt's logits.
  if (generated.tokens > 1) {
    const double seconds = generated.seconds - generated.first_token_seconds;
    std::fprintf(stderr, ", %.1f/s", static_cast<double>(generated.tokens - 1) / seconds);
  }
  if (sampling_.temperature != 0) std::fprintf(stderr, "; seed: %" PRIu64, sampling_.seed);
  std::fputc('\n', stderr);
}

}  // namespace weft::cli
