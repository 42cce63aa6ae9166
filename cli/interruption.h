// Turns Ctrl-C into a request to stop.
#pragma once

#include <csignal>

#include "weft_llm.h"

namespace weft::cli {

// While one exists, Ctrl-C does not end the program. There can be only one at a time.
class Interruption {
 public:
  // Ctrl-C also cancels the calls of `model`, unless that is null.
  explicit Interruption(weft_llm_model_t model = nullptr);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  static bool Happened();

 private:
  struct sigaction previous_ {};
};

}  // namespace weft::cli
