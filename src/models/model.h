// A loaded model: its weights in a subgraph, and what its sequences need. Immutable, so any number
// of evaluators and threads may share one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "src/files/model_file.h"
#include "src/models/architectures/architecture.h"
#include "src/models/graph/graph.h"
#include "weft_llm.h"

namespace weft::models {

class Model {
 public:
  // `weight_type` is what matrices are converted to, or weft_datatype_invalid.
  Model(const ModelFile& file, weft_datatype weight_type, bool precise, pthreadpool_t pool);

  const std::string& path() const { return path_; }
  const char* architecture() const { return architecture_; }
  // Equal for two models, wherever they were loaded, if one can continue the other's sequences.
  uint64_t identity() const { return identity_; }
  const Dimensions& dimensions() const { return dimensions_; }
  const Graph& graph() const { return graph_; }
  const std::vector<weft_llm_weight_share>& weight_shares() const { return weight_shares_; }
  const std::string& fallbacks() const { return fallbacks_; }

 private:
  std::string path_;
  Graph graph_;
  const char* architecture_;
  uint64_t identity_;
  Dimensions dimensions_;
  std::vector<weft_llm_weight_share> weight_shares_;
  std::string fallbacks_;
};

}  // namespace weft::models
