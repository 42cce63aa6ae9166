// Where a model's time goes, summed over timed runs.
#pragma once

#include <cstddef>
#include <vector>

#include "weft_llm.h"

namespace weft::cli {

class Profile {
 public:
  explicit Profile(weft_llm_model_t model);

  void Start();
  // Adds the work since Start, which was `calls` evaluations in `seconds`.
  void Stop(size_t calls, double seconds);

  // A table for the mean call, with a row for each kind of node or for each node.
  void Print(const char* title, bool each_node) const;

 private:
  weft_runtime_t runtime_ = nullptr;
  std::vector<weft_node_info> nodes_;
  size_t calls_ = 0;
  double seconds_ = 0;
};

}  // namespace weft::cli
