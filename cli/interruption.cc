#include "cli/interruption.h"

#include <atomic>

namespace weft::cli {
namespace {

std::atomic<bool> happened = false;
std::atomic<weft_llm_model_t> model_to_cancel = nullptr;

void Handle(int /*signal*/) {
  happened = true;
  if (weft_llm_model_t model = model_to_cancel) weft_llm_cancel(model);
}

}  // namespace

Interruption::Interruption(weft_llm_model_t model) {
  happened = false;
  model_to_cancel = model;
  struct sigaction action {};
  action.sa_handler = Handle;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &previous_);
}

Interruption::~Interruption() {
  sigaction(SIGINT, &previous_, nullptr);
  if (weft_llm_model_t model = model_to_cancel.exchange(nullptr)) weft_llm_resume(model);
}

bool Interruption::Happened() { return happened; }

}  // namespace weft::cli
