// weft_llm.h: models and sequences.

#include "src/models/model.h"

#include <memory>

#include "src/base/error.h"
#include "src/models/api/handles.h"
#include "weft_llm.h"

namespace models = weft::models;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_load_model(const char* path, const weft_llm_model_options* options,
                                pthreadpool_t pool, weft_llm_model_t* model_out) {
  return Guard([&] {
    weft_llm_model_t& out = Deref(model_out, "model_out");
    const weft_llm_model_options chosen = options != nullptr ? *options : weft_llm_model_options{};
    weft::Require((chosen.flags & ~(WEFT_FLAG_PRECISE | WEFT_FLAG_PROFILE)) == 0, "unknown flags ",
                  chosen.flags);
    const auto model = std::make_shared<const models::Model>(
        weft::ModelFile::Open(&Deref(path, "path")), chosen.weight_type,
        (chosen.flags & WEFT_FLAG_PRECISE) != 0, pool);
    const size_t chunk =
        chosen.chunk_tokens != 0 ? chosen.chunk_tokens : models::kDefaultChunkTokens;
    out =
        new weft_llm_model{models::Evaluator(model, pool, chunk, chosen.flags & WEFT_FLAG_PROFILE)};
  });
}

weft_status weft_llm_delete_model(weft_llm_model_t model) {
  delete model;
  return weft_status_success;
}

weft_status weft_llm_get_model_info(weft_llm_model_t model, weft_llm_model_info* info_out) {
  return Guard([&] {
    const models::Evaluator& evaluator = Deref(model, "model").evaluator;
    const models::Model& loaded = *evaluator.model();
    Deref(info_out, "info_out") = {
        .architecture = loaded.architecture(),
        .vocabulary_size = loaded.dimensions().vocabulary,
        .width = loaded.dimensions().width,
        .layers = loaded.dimensions().layers,
        .context_limit = loaded.dimensions().context_limit,
        .chunk_tokens = evaluator.chunk_tokens(),
        .state_bytes = loaded.graph().state_layout().state_bytes,
        .page_bytes = loaded.graph().state_layout().page_bytes,
        .num_weight_shares = loaded.weight_shares().size(),
        .weight_shares = loaded.weight_shares().data(),
        .fallbacks = loaded.fallbacks().c_str(),
    };
  });
}

weft_status weft_llm_get_runtime(weft_llm_model_t model, weft_runtime_t* runtime_out) {
  return Guard(
      [&] { Deref(runtime_out, "runtime_out") = Deref(model, "model").evaluator.runtime(); });
}

weft_status weft_llm_create_sequence(weft_llm_model_t model, weft_llm_sequence_t* sequence_out) {
  return Guard([&] {
    weft_llm_sequence_t& out = Deref(sequence_out, "sequence_out");
    out = new weft_llm_sequence{models::Sequence(Deref(model, "model").evaluator.model())};
  });
}

weft_status weft_llm_delete_sequence(weft_llm_sequence_t sequence) {
  delete sequence;
  return weft_status_success;
}

weft_status weft_llm_reset_sequence(weft_llm_sequence_t sequence) {
  return Guard([&] {
    Deref(sequence, "sequence").sequence.Reset();
    sequence->decoder = {};
  });
}

weft_status weft_llm_get_sequence_info(weft_llm_sequence_t sequence,
                                       weft_llm_sequence_info* info_out) {
  return Guard([&] {
    const models::Sequence& inner = Deref(sequence, "sequence").sequence;
    Deref(info_out, "info_out") = {.length = inner.length(), .failed = inner.failed() ? 1 : 0};
  });
}

weft_status weft_llm_evaluate(weft_llm_model_t model, size_t num_requests,
                              const weft_llm_request* requests) {
  return Guard([&] {
    weft::Vector<models::Request>& converted = Deref(model, "model").requests;
    converted.clear();
    for (const weft_llm_request& request :
         models::CheckedSpan(requests, num_requests, "requests")) {
      converted.push_back({&Deref(request.sequence, "sequence").sequence,
                           models::CheckedSpan(request.tokens, request.num_tokens, "tokens"),
                           request.output, request.logits});
    }
    model->evaluator.Evaluate(converted);
  });
}
