// weft_llm.h: generation.

#include <utility>

#include "src/base/error.h"
#include "src/models/api/handles.h"
#include "weft_llm.h"

namespace weft::models {
namespace {

// `read(token, is_last)` gives a token's weft_llm_piece.
weft_llm_stop Generate(Evaluator& evaluator, const weft_llm_generation& generation,
                       const auto& read) {
  Sequence& sequence = Deref(generation.sequence, "sequence").sequence;
  Sampler& sampler = Deref(generation.sampler, "sampler").sampler;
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
    token = sampler.Sample(logits, sequence.tokens());
    const bool has_enough = count == generation.max_tokens;
    const bool is_full = sequence.length() == dimensions.context_limit;
    const weft_llm_piece piece = read(token, has_enough || is_full);
    const int refusal = generation.callback(generation.context, token, piece.text_size, piece.text);
    if (piece.stop != weft_llm_stop_none) return piece.stop;
    if (refusal != 0) return weft_llm_stop_callback;
    if (has_enough) return weft_llm_stop_max_tokens;
    if (is_full) return weft_llm_stop_context_limit;
    request.tokens = {&token, 1};
  }
}

weft_llm_stop GeneratePlain(Evaluator& evaluator, const weft_llm_generation& generation) {
  CheckTokenizer(*evaluator.model(), Deref(generation.tokenizer, "tokenizer"));
  return Generate(evaluator, generation, [&](Token token, bool is_last) {
    auto& [sequence, decoder, decoded_length] = *generation.sequence;
    // Any step but a single token breaks off a character that an earlier call held back.
    if (std::exchange(decoded_length, sequence.length()) + 1 != sequence.length()) decoder = {};
    return ReadPlainToken(*generation.tokenizer->tokenizer, decoder, token, is_last);
  });
}

weft_llm_stop GenerateStream(Evaluator& evaluator, const weft_llm_generation& generation,
                             TextStream& stream) {
  RequireVocabularyFits(stream.tokenizer().size(), evaluator.model()->dimensions().vocabulary);
  return Generate(evaluator, generation,
                  [&](Token token, bool is_last) { return stream.Read(token, is_last); });
}

}  // namespace
}  // namespace weft::models

namespace models = weft::models;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_generate(weft_llm_model_t model, const weft_llm_generation* generation,
                              weft_llm_stop* stop_out) {
  return Guard([&] {
    const weft_llm_stop stop =
        models::GeneratePlain(Deref(model, "model").evaluator, Deref(generation, "generation"));
    if (stop_out != nullptr) *stop_out = stop;
  });
}

weft_status weft_llm_generate_stream(weft_llm_model_t model, const weft_llm_generation* generation,
                                     weft_llm_stream_t stream, weft_llm_stop* stop_out) {
  return Guard([&] {
    const weft_llm_stop stop =
        models::GenerateStream(Deref(model, "model").evaluator, Deref(generation, "generation"),
                               Deref(stream, "stream").stream);
    if (stop_out != nullptr) *stop_out = stop;
  });
}
