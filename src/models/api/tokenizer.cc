// weft_llm.h: tokenizers.

#include "src/text/tokenizer.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/model_file.h"
#include "src/models/api/handles.h"
#include "src/models/architectures/architecture.h"
#include "weft_llm.h"

namespace weft::models {

std::unique_ptr<weft_llm_tokenizer> LoadOwnTokenizer(const ModelFile& file) {
  constexpr size_t kByteValues = 256;
  std::unique_ptr<Tokenizer> tokenizer = LoadTokenizer(file);
  if (!tokenizer && ReadVocabularySize(file) == kByteValues) tokenizer = MakeByteTokenizer();
  if (!tokenizer) return nullptr;
  return std::make_unique<weft_llm_tokenizer>(
      weft_llm_tokenizer{std::move(tokenizer), file.path()});
}

void CheckTokenizer(const Model& model, const weft_llm_tokenizer& tokenizer) {
  WithContext(
      [&] { RequireVocabularyFits(tokenizer.tokenizer->size(), model.dimensions().vocabulary); },
      tokenizer.path);
}

}  // namespace weft::models

namespace models = weft::models;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_load_tokenizer(const char* path, weft_llm_tokenizer_t* tokenizer_out) {
  return Guard([&] {
    weft_llm_tokenizer_t& out = Deref(tokenizer_out, "tokenizer_out");
    const std::string location = &Deref(path, "path");
    std::unique_ptr<weft::Tokenizer> alone = weft::LoadTokenizer(location);
    weft_llm_tokenizer_t tokenizer =
        alone ? new weft_llm_tokenizer{std::move(alone), location}
              : models::LoadOwnTokenizer(weft::ModelFile::Open(location)).release();
    weft::RequireValid(tokenizer != nullptr, location, ": the model holds no tokenizer");
    out = tokenizer;
  });
}

weft_status weft_llm_delete_tokenizer(weft_llm_tokenizer_t tokenizer) {
  delete tokenizer;
  return weft_status_success;
}

weft_status weft_llm_check_tokenizer(weft_llm_model_t model, weft_llm_tokenizer_t tokenizer) {
  return Guard([&] {
    models::CheckTokenizer(*Deref(model, "model").evaluator.model(), Deref(tokenizer, "tokenizer"));
  });
}

weft_status weft_llm_tokenize(weft_llm_tokenizer_t tokenizer, size_t text_size, const char* text,
                              uint32_t flags, size_t capacity, int32_t* tokens,
                              size_t* num_tokens_out) {
  return Guard([&] {
    size_t& count = Deref(num_tokens_out, "num_tokens_out");
    const std::string_view input = models::CheckedText(text, text_size);
    const std::span<int32_t> output = models::CheckedSpan(tokens, capacity, "tokens");
    weft::Require((flags & ~(WEFT_LLM_FLAG_ADD_BEGIN | WEFT_LLM_FLAG_PARSE_CONTROL)) == 0,
                  "unknown flags ", flags);
    const weft::EncodeOptions options = {
        .add_begin = (flags & WEFT_LLM_FLAG_ADD_BEGIN) != 0,
        .parse_control = (flags & WEFT_LLM_FLAG_PARSE_CONTROL) != 0};
    const std::vector<weft::Token> encoded =
        Deref(tokenizer, "tokenizer").tokenizer->Encode(input, options);
    count = encoded.size();
    if (count > capacity) {
      weft::Fail(weft_status_reallocation_required, "the text has ", count,
                 " tokens, but the buffer holds ", capacity);
    }
    std::copy(encoded.begin(), encoded.end(), output.begin());
  });
}

weft_status weft_llm_get_token_bytes(weft_llm_tokenizer_t tokenizer, int32_t token,
                                     size_t* size_out, const char** bytes_out) {
  return Guard([&] {
    size_t& size = Deref(size_out, "size_out");
    const char*& bytes = Deref(bytes_out, "bytes_out");
    const std::string_view text = Deref(tokenizer, "tokenizer").tokenizer->Bytes(token);
    size = text.size();
    bytes = text.empty() ? "" : text.data();
  });
}
