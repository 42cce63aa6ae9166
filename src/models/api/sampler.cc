// weft_llm.h: sampling.

#include "src/base/error.h"
#include "src/models/api/handles.h"
#include "weft_llm.h"

namespace weft::models {
namespace {

constexpr SamplerSettings kDefaultSettings = {.temperature = 0.8F, .top_k = 40, .top_p = 0.95F};

// The public struct and the sampler's have the same fields.
template <class To>
To ConvertSettings(const auto& from) {
  To to{};
  to.penalty_window = from.penalty_window;
  to.repetition_penalty = from.repetition_penalty;
  to.presence_penalty = from.presence_penalty;
  to.frequency_penalty = from.frequency_penalty;
  to.temperature = from.temperature;
  to.top_k = from.top_k;
  to.top_p = from.top_p;
  to.min_p = from.min_p;
  to.seed = from.seed;
  return to;
}

void CreateSampler(const SamplerSettings& settings, weft_llm_sampler_t* sampler_out) {
  weft_llm_sampler_t& out = Deref(sampler_out, "sampler_out");
  out = new weft_llm_sampler{Sampler(settings)};
}

void Sample(weft_llm_sampler_t sampler, std::span<const Token> history, size_t num_logits,
            const float* logits, int32_t* token_out) {
  int32_t& out = Deref(token_out, "token_out");
  out =
      Deref(sampler, "sampler").sampler.Sample(CheckedSpan(logits, num_logits, "logits"), history);
}

}  // namespace
}  // namespace weft::models

namespace models = weft::models;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_get_default_sampling(weft_llm_tokenizer_t tokenizer,
                                          weft_llm_sampling* sampling_out) {
  return Guard([&] {
    const weft::SamplingDefaults recommended = tokenizer != nullptr
                                                   ? tokenizer->tokenizer->conventions().sampling
                                                   : weft::SamplingDefaults();
    Deref(sampling_out, "sampling_out") =
        models::ConvertSettings<weft_llm_sampling>(recommended.AppliedTo(models::kDefaultSettings));
  });
}

weft_status weft_llm_create_sampler_with(const weft_llm_sampling* sampling,
                                         weft_llm_sampler_t* sampler_out) {
  return Guard([&] {
    models::CreateSampler(
        models::ConvertSettings<weft::SamplerSettings>(Deref(sampling, "sampling")), sampler_out);
  });
}

weft_status weft_llm_create_sampler(float temperature, size_t top_k, float top_p, uint64_t seed,
                                    weft_llm_sampler_t* sampler_out) {
  return Guard([&] { models::CreateSampler({temperature, top_k, top_p, seed}, sampler_out); });
}

weft_status weft_llm_delete_sampler(weft_llm_sampler_t sampler) {
  delete sampler;
  return weft_status_success;
}

weft_status weft_llm_sample_next(weft_llm_sampler_t sampler, weft_llm_sequence_t sequence,
                                 size_t num_logits, const float* logits, int32_t* token_out) {
  return Guard([&] {
    models::Sample(sampler, Deref(sequence, "sequence").sequence.tokens(), num_logits, logits,
                   token_out);
  });
}

weft_status weft_llm_sample(weft_llm_sampler_t sampler, size_t num_logits, const float* logits,
                            int32_t* token_out) {
  return Guard([&] { models::Sample(sampler, {}, num_logits, logits, token_out); });
}
