#include "cli/loaded_model.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "cli/hub/hub.h"
#include "cli/io.h"
#include "cli/terminal/print.h"
#include "src/base/error.h"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

weft_llm_model_options OptionsOf(const ModelFlags& flags) {
  weft_llm_model_options options = {
      .chunk_tokens = flags.chunk,
      .flags = (flags.precise ? WEFT_FLAG_PRECISE : 0) | (flags.profile ? WEFT_FLAG_PROFILE : 0)};
  if (!flags.quantize.empty()) {
    ThrowIfFailed(weft_find_weight_datatype(flags.quantize.c_str(), &options.weight_type));
  }
  return options;
}

std::string FindBundledModel() {
  const fs::path command = fs::read_symlink("/proc/self/exe");
  std::string built = command.string() + ".runfiles/weft/models/bundled.gguf";
  if (fs::exists(built)) return built;
  std::string installed = command.parent_path().parent_path() / "share/weft/bundled.gguf";
  if (!fs::exists(installed)) {
    Fail(weft_status_file_unreadable, "the bundled model is not installed at ", installed,
         "; in Weft's source tree it is models/bundled.gguf");
  }
  return installed;
}

// OWNER/NAME and a page's address both read as paths whose first folder is missing.
void RefuseHubNameWithoutScheme(const fs::path& path) {
  if (!path.has_parent_path() || fs::exists(*path.begin())) return;
  Fail(weft_status_file_unreadable, path.string(),
       ": cannot open the file: No such file or directory; a model on Hugging Face is named "
       "hf:OWNER/NAME[/FILE]");
}

}  // namespace

size_t ThreadCount(const ModelFlags& flags) {
  return flags.threads != 0 ? flags.threads : weft_get_default_thread_count();
}

std::string FindModel(const std::string& name) {
  if (name == "bundled" && !fs::exists(name)) return FindBundledModel();
  std::string path = ResolveModelPath(name);
  RefuseHubNameWithoutScheme(path);
  return path;
}

OwnedTokenizer OpenTokenizer(const std::string& path) {
  return CreateOwned<OwnedTokenizer>(weft_llm_load_tokenizer, path.c_str());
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

LoadedModel::LoadedModel(const ModelFlags& flags, Use use, SharedPool pool)
    : path_(FindModel(flags.model)),
      tokenizer_path_(FindModel(flags.tokenizer)),
      pool_(pool ? std::move(pool) : CreatePool(flags)) {
  const weft_llm_model_options options = OptionsOf(flags);
  if (!tokenizer_path_.empty()) tokenizer_ = OpenTokenizer(tokenizer_path_);
  weft_llm_model_t model = nullptr;
  if (use == Use::kText && !tokenizer_) {
    tokenizer_ = CreateOwned<OwnedTokenizer>(weft_llm_load_model_and_tokenizer, path_.c_str(),
                                             &options, pool_.get(), &model);
  } else {
    ThrowIfFailed(weft_llm_load_model(path_.c_str(), &options, pool_.get(), &model));
  }
  model_.reset(model);
  if (tokenizer_) ThrowIfFailed(weft_llm_check_tokenizer(model, tokenizer_.get()));
  ThrowIfFailed(weft_llm_get_model_info(model, &info_));
  if (*info_.fallbacks != '\0') Note(info_.fallbacks);
}

weft_llm_tokenizer_t LoadedModel::Tokenizer() const {
  Require(tokenizer_ != nullptr, path_,
          ": the model holds no tokenizer; name one with --tokenizer FILE");
  return tokenizer_.get();
}

OwnedSequence LoadedModel::NewSequence() const {
  return CreateOwned<OwnedSequence>(weft_llm_create_sequence, get());
}

bool LoadedModel::ComesFrom(const std::string& file) const {
  const fs::path name = fs::path(file).filename();
  const bool may_be_part = name.extension() == ".safetensors" || name.extension() == ".json" ||
                           name.string().starts_with("pytorch_model");
  return SameFile(file, path_) || SameFile(file, tokenizer_path_) ||
         (may_be_part && SameFile(file, path_ / name));
}

}  // namespace weft::cli
