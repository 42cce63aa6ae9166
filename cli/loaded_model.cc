#include "cli/loaded_model.h"

#include <cstdio>
#include <utility>

#include "cli/hub/hub.h"
#include "src/base/error.h"

namespace weft::cli {
namespace {

weft_llm_model_options OptionsOf(const ModelFlags& flags) {
  weft_llm_model_options options = {
      .chunk_tokens = flags.chunk,
      .flags = (flags.precise ? WEFT_FLAG_PRECISE : 0) | (flags.profile ? WEFT_FLAG_PROFILE : 0)};
  if (!flags.quantize.empty() &&
      weft_find_weight_datatype(flags.quantize.c_str(), &options.weight_type) !=
          weft_status_success) {
    throw UsageError(Concat("--quantize: ", weft_last_error()));
  }
  return options;
}

}  // namespace

size_t ThreadCount(const ModelFlags& flags) {
  return flags.threads != 0 ? flags.threads : weft_get_default_thread_count();
}

OwnedTokenizer OpenTokenizer(const std::string& source) {
  return CreateOwned<OwnedTokenizer>(weft_llm_load_tokenizer, ResolveModelPath(source).c_str());
}

std::vector<int32_t> Encode(weft_llm_tokenizer_t tokenizer, std::string_view text, uint32_t flags) {
  size_t count = text.size() + 1;  // Enough, unless normalization lengthens the text.
  std::vector<int32_t> tokens;
  weft_status status = weft_status_reallocation_required;
  while (status == weft_status_reallocation_required) {
    tokens.resize(count);
    status = weft_llm_tokenize(tokenizer, text.size(), text.data(), flags, tokens.size(),
                               tokens.data(), &count);
  }
  ThrowIfFailed(status);
  tokens.resize(count);
  return tokens;
}

LoadedModel::LoadedModel(const ModelFlags& flags, SharedPool pool) : pool_(std::move(pool)) {
  const weft_llm_model_options options = OptionsOf(flags);
  path_ = ResolveModelPath(flags.model);
  model_ = CreateOwned<decltype(model_)>(weft_llm_load_model, path_.c_str(), &options, pool_.get());
  ThrowIfFailed(weft_llm_get_model_info(get(), &info_));
  if (!flags.tokenizer.empty()) UseTokenizer(flags.tokenizer);
  if (*info_.fallbacks != '\0') std::fprintf(stderr, "weft: note: %s\n", info_.fallbacks);
}

weft_llm_tokenizer_t LoadedModel::Tokenizer() {
  try {
    if (!tokenizer_) UseTokenizer(path_);
  } catch (const Error& error) {
    Fail(error.status(), error.what(), "; name a tokenizer with --tokenizer FILE");
  }
  return tokenizer_.get();
}

OwnedSequence LoadedModel::NewSequence() const {
  return CreateOwned<OwnedSequence>(weft_llm_create_sequence, get());
}

void LoadedModel::UseTokenizer(const std::string& source) {
  tokenizer_ = OpenTokenizer(source);
  ThrowIfFailed(weft_llm_check_tokenizer(get(), tokenizer_.get()));
}

}  // namespace weft::cli
