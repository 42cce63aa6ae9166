// weft_llm.h: loading and describing models.

#include "src/models/model.h"

#include <memory>

#include "src/base/error.h"
#include "src/models/api/handles.h"
#include "weft_llm.h"

namespace weft::models {
namespace {

std::unique_ptr<weft_llm_model> LoadModel(const ModelFile& file,
                                          const weft_llm_model_options* chosen,
                                          pthreadpool_t pool) {
  const weft_llm_model_options options = chosen != nullptr ? *chosen : weft_llm_model_options{};
  const uint32_t flags = options.flags;
  Require((flags & ~(WEFT_FLAG_PRECISE | WEFT_FLAG_PROFILE)) == 0, "unknown flags ", flags);
  const auto model = std::make_shared<const Model>(file, options.weight_type,
                                                   (flags & WEFT_FLAG_PRECISE) != 0, pool);
  const size_t chunk = options.chunk_tokens != 0 ? options.chunk_tokens : kDefaultChunkTokens;
  // NOLINTNEXTLINE(modernize-make-unique): an aggregate whose evaluator cannot be moved.
  return std::unique_ptr<weft_llm_model>(
      new weft_llm_model{Evaluator(model, pool, chunk, flags & WEFT_FLAG_PROFILE)});
}

}  // namespace
}  // namespace weft::models

namespace models = weft::models;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_load_model(const char* path, const weft_llm_model_options* options,
                                pthreadpool_t pool, weft_llm_model_t* model_out) {
  return Guard([&] {
    weft_llm_model_t& out = Deref(model_out, "model_out");
    out = models::LoadModel(weft::ModelFile::Open(&Deref(path, "path")), options, pool).release();
  });
}

weft_status weft_llm_load_model_and_tokenizer(const char* path,
                                              const weft_llm_model_options* options,
                                              pthreadpool_t pool, weft_llm_model_t* model_out,
                                              weft_llm_tokenizer_t* tokenizer_out) {
  return Guard([&] {
    weft::Require(model_out != nullptr && tokenizer_out != nullptr,
                  "model_out or tokenizer_out is null");
    const weft::ModelFile file = weft::ModelFile::Open(&Deref(path, "path"));
    std::unique_ptr<weft_llm_tokenizer> tokenizer = models::LoadOwnTokenizer(file);
    std::unique_ptr<weft_llm_model> model = models::LoadModel(file, options, pool);
    if (tokenizer) models::CheckTokenizer(*model->evaluator.model(), *tokenizer);
    *model_out = model.release();
    *tokenizer_out = tokenizer.release();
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
