// weft_llm.h: tokenizers.

#include "src/text/tokenizer.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <vector>

#include "src/base/error.h"
#include "src/files/mapped_file.h"
#include "src/files/model_file.h"
#include "src/models/api/handles.h"
#include "src/models/architectures/architecture.h"
#include "weft_llm.h"

namespace weft::models {
namespace {

// Whether `path` must be opened as a model, rather than as a tokenizer's own file or folder.
bool NeedsModelFile(const std::filesystem::path& path) {
  std::error_code reported_on_opening;
  if (std::filesystem::is_directory(path, reported_on_opening)) {
    return !std::filesystem::exists(path / "tokenizer.json", reported_on_opening);
  }
  return DetectContainer(MappedFile(path).text()).has_value();
}

std::unique_ptr<Tokenizer> LoadAnyTokenizer(const std::string& path) {
  constexpr size_t kByteValues = 256;
  if (!NeedsModelFile(path)) return LoadTokenizer(path);
  const ModelFile file = ModelFile::Open(path);
  if (std::unique_ptr<Tokenizer> tokenizer = LoadTokenizer(file)) return tokenizer;
  if (ReadVocabularySize(file) == kByteValues) return MakeByteTokenizer();
  Fail(weft_status_file_invalid, path, ": the model holds no tokenizer");
}

}  // namespace

void CheckTokenizer(const Model& model, const weft_llm_tokenizer& tokenizer) {
  // Embeddings are padded to a round size, and a few added tokens may have no row.
  const size_t rows = model.dimensions().vocabulary;
  const size_t most_spare_rows = rows / 8;
  constexpr size_t kMostExtraTokens = 16;
  const size_t tokens = tokenizer.tokenizer->size();
  Require(tokens + most_spare_rows >= rows && tokens <= rows + kMostExtraTokens, tokenizer.path,
          ": a tokenizer with ", tokens, " tokens cannot belong to a model with ", rows);
}

}  // namespace weft::models

namespace models = weft::models;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_load_tokenizer(const char* path, weft_llm_tokenizer_t* tokenizer_out) {
  return Guard([&] {
    weft_llm_tokenizer_t& out = Deref(tokenizer_out, "tokenizer_out");
    const std::string location = &Deref(path, "path");
    out = new weft_llm_tokenizer{models::LoadAnyTokenizer(location), location};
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
    const std::span<const char> input = models::CheckedSpan(text, text_size, "text");
    const std::span<int32_t> output = models::CheckedSpan(tokens, capacity, "tokens");
    weft::Require((flags & ~(WEFT_LLM_FLAG_ADD_BEGIN | WEFT_LLM_FLAG_PARSE_CONTROL)) == 0,
                  "unknown flags ", flags);
    const weft::EncodeOptions options = {
        .add_begin = (flags & WEFT_LLM_FLAG_ADD_BEGIN) != 0,
        .parse_control = (flags & WEFT_LLM_FLAG_PARSE_CONTROL) != 0};
    const std::vector<weft::Token> encoded =
        Deref(tokenizer, "tokenizer").tokenizer->Encode({input.data(), input.size()}, options);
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
