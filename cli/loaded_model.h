// Loads what the common flags name, through weft_llm.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "src/base/error.h"
#include "src/models/thread_pool.h"
#include "weft.hpp"
#include "weft_llm.h"

namespace weft::cli {

using OwnedSequence = Owned<weft_llm_sequence_t, weft_llm_delete_sequence>;
using OwnedTokenizer = Owned<weft_llm_tokenizer_t, weft_llm_delete_tokenizer>;

using SharedPool = std::shared_ptr<pthreadpool>;

size_t ThreadCount(const ModelFlags& flags);
inline SharedPool CreatePool(const ModelFlags& flags) {
  return models::CreateThreadPool(ThreadCount(flags));
}

// The path for a name, which may be "bundled" or a Hugging Face name.
std::string FindModel(const std::string& name);
OwnedTokenizer OpenTokenizer(const std::string& path);
std::vector<int32_t> Encode(weft_llm_tokenizer_t tokenizer, std::string_view text, uint32_t flags);

class LoadedModel {
 public:
  // Only text needs the model's own tokenizer. One that the flags name is always checked.
  enum class Use : uint8_t { kTokens, kText };

  // Without a pool, the model makes its own.
  explicit LoadedModel(const ModelFlags& flags, Use use = Use::kTokens, SharedPool pool = nullptr);

  weft_llm_model_t get() const { return model_.get(); }
  const weft_llm_model_info& info() const { return info_; }

  // Fails if there is none.
  weft_llm_tokenizer_t Tokenizer() const;
  OwnedSequence NewSequence() const;
  // Whether writing to `file` would replace the model or its tokenizer.
  bool ComesFrom(const std::string& file) const;

 private:
  std::string path_;
  std::string tokenizer_path_;
  SharedPool pool_;
  Owned<weft_llm_model_t, weft_llm_delete_model> model_;
  weft_llm_model_info info_{};
  OwnedTokenizer tokenizer_;
};

}  // namespace weft::cli
