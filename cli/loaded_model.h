// Loads what the common flags name, through weft_llm.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "src/models/graph/c_api.h"
#include "src/models/thread_pool.h"
#include "weft_llm.h"

namespace weft::cli {

using OwnedSequence = Owned<weft_llm_sequence_t, weft_llm_delete_sequence>;
using OwnedTokenizer = Owned<weft_llm_tokenizer_t, weft_llm_delete_tokenizer>;

using SharedPool = std::shared_ptr<pthreadpool>;

size_t ThreadCount(const ModelFlags& flags);
inline SharedPool CreatePool(const ModelFlags& flags) {
  return models::CreateThreadPool(ThreadCount(flags));
}

// `source` may be a Hugging Face name.
OwnedTokenizer OpenTokenizer(const std::string& source);
std::vector<int32_t> Encode(weft_llm_tokenizer_t tokenizer, std::string_view text, uint32_t flags);

class LoadedModel {
 public:
  // A tokenizer that the flags name is loaded and checked at once.
  LoadedModel(const ModelFlags& flags, SharedPool pool);
  explicit LoadedModel(const ModelFlags& flags) : LoadedModel(flags, CreatePool(flags)) {}

  weft_llm_model_t get() const { return model_.get(); }
  const weft_llm_model_info& info() const { return info_; }

  // Loads the model's own on first use.
  weft_llm_tokenizer_t Tokenizer();
  OwnedSequence NewSequence() const;

 private:
  void UseTokenizer(const std::string& source);

  std::string path_;
  SharedPool pool_;
  Owned<weft_llm_model_t, weft_llm_delete_model> model_;
  weft_llm_model_info info_{};
  OwnedTokenizer tokenizer_;
};

}  // namespace weft::cli
