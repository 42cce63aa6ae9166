// weft_llm.h: sampling and generation.

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "src/base/error.h"
#include "src/models/api/handles.h"
#include "weft_llm.h"

namespace weft::models {
namespace {

bool IsEndToken(const Tokenizer& tokenizer, Token token) {
  const std::span<const Token> end_tokens = tokenizer.end_tokens();
  return std::find(end_tokens.begin(), end_tokens.end(), token) != end_tokens.end();
}

weft_llm_stop Generate(Evaluator& evaluator, const weft_llm_generation& generation) {
  auto& [sequence, decoder, decoded_length] = Deref(generation.sequence, "sequence");
  Sampler& sampler = Deref(generation.sampler, "sampler").sampler;
  const Tokenizer& tokenizer = *Deref(generation.tokenizer, "tokenizer").tokenizer;
  CheckTokenizer(*evaluator.model(), *generation.tokenizer);
  Require(generation.callback != nullptr, "callback is null");
  Require(generation.num_prompt_tokens != 0, "the prompt has no tokens");

  const Dimensions& dimensions = evaluator.model()->dimensions();
  Vector<float> logits(dimensions.vocabulary);
  Request request = {
      &sequence,
      CheckedSpan(generation.prompt_tokens, generation.num_prompt_tokens, "prompt_tokens"),
      weft_llm_output_last, logits.data()};
  Token token = 0;
  for (size_t count = 1;; ++count) {
    evaluator.Evaluate({&request, 1});
    // Any step but a single token breaks off a character that an earlier call held back.
    if (std::exchange(decoded_length, sequence.length()) + 1 != sequence.length()) decoder = {};
    token = sampler.Sample(logits);
    const bool is_end = IsEndToken(tokenizer, token);
    const std::string_view text = is_end ? "" : decoder.Push(tokenizer.Bytes(token));
    const int refusal = generation.callback(generation.context, token, text.size(), text.data());
    if (is_end) return weft_llm_stop_end_token;
    if (refusal != 0) return weft_llm_stop_callback;
    if (count == generation.max_tokens) return weft_llm_stop_max_tokens;
    if (sequence.length() == dimensions.context_limit) return weft_llm_stop_context_limit;
    request.tokens = {&token, 1};
  }
}

}  // namespace
}  // namespace weft::models

namespace models = weft::models;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_create_sampler(float temperature, size_t top_k, float top_p, uint64_t seed,
                                    weft_llm_sampler_t* sampler_out) {
  return Guard([&] {
    weft_llm_sampler_t& out = Deref(sampler_out, "sampler_out");
    out = new weft_llm_sampler{weft::Sampler({temperature, top_k, top_p, seed})};
  });
}

weft_status weft_llm_delete_sampler(weft_llm_sampler_t sampler) {
  delete sampler;
  return weft_status_success;
}

weft_status weft_llm_sample(weft_llm_sampler_t sampler, size_t num_logits, const float* logits,
                            int32_t* token_out) {
  return Guard([&] {
    int32_t& out = Deref(token_out, "token_out");
    out =
        Deref(sampler, "sampler").sampler.Sample(models::CheckedSpan(logits, num_logits, "logits"));
  });
}

weft_status weft_llm_generate(weft_llm_model_t model, const weft_llm_generation* generation,
                              weft_llm_stop* stop_out) {
  return Guard([&] {
    const weft_llm_stop stop =
        models::Generate(Deref(model, "model").evaluator, Deref(generation, "generation"));
    if (stop_out != nullptr) *stop_out = stop;
  });
}
