// weft info: what Weft chose for this machine, and what a model is made of.

#include <cstdio>
#include <optional>
#include <span>

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/loaded_model.h"

namespace weft::cli {
namespace {

void PrintWeights(const char* label, size_t parameters, size_t bytes) {
  std::printf("%s: %zu parameters, %.2f MB\n", label, parameters, Megabytes(bytes));
}

void PrintModel(const weft_llm_model_info& info) {
  std::printf("architecture: %s\nlayers: %zu\nwidth: %zu\nvocabulary: %zu\n", info.architecture,
              info.layers, info.width, info.vocabulary_size);
  std::printf("context limit: %s\n",
              info.context_limit == 0 ? "none" : Concat(info.context_limit, " tokens").c_str());

  const std::span shares(info.weight_shares, info.num_weight_shares);
  weft_llm_weight_share total{};
  for (const weft_llm_weight_share& share : shares) {
    total.parameters += share.parameters;
    total.bytes += share.bytes;
  }
  PrintWeights("weights", total.parameters, total.bytes);
  for (const weft_llm_weight_share& share : shares) {
    const std::string label = Concat("  ", weft_get_datatype_name(share.datatype));
    PrintWeights(label.c_str(), share.parameters, share.bytes);
  }
  if (info.state_bytes != 0) {
    std::printf("state: %.2f MB for each sequence\n", Megabytes(info.state_bytes));
  }
  if (info.page_bytes != 0) {
    std::printf("KV cache: %.2f MB for each %d tokens\n", Megabytes(info.page_bytes),
                WEFT_PAGE_POSITIONS);
  }
}

}  // namespace

void Info(const ModelFlags& model) {
  // Loaded first, so that a failure prints nothing else.
  std::optional<LoadedModel> loaded;
  if (!model.model.empty()) loaded.emplace(model);
  std::printf("tier: %s\nthreads: %zu\n", weft_get_isa(), ThreadCount(model));
  if (loaded) PrintModel(loaded->info());
}

}  // namespace weft::cli
