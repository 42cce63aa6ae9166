// Samples text and streams it to standard output, for `run` and `chat`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "cli/commands.h"
#include "cli/loaded_model.h"
#include "weft_llm.h"

namespace weft::cli {

using OwnedSampler = Owned<weft_llm_sampler_t, weft_llm_delete_sampler>;
using OwnedStream = Owned<weft_llm_stream_t, weft_llm_delete_stream>;

// Needs no model, so that a mistake is reported before one loads.
void Validate(const GenerationFlags& flags);

struct Generated {
  size_t prompt_tokens = 0;
  size_t tokens = 0;
  double first_token_seconds = 0;
  double seconds = 0;
  bool in_line = false;               // Whether the output ends in the middle of a line.
  std::optional<weft_llm_stop> stop;  // Empty if the model was cancelled.
};

class Generator {
 public:
  Generator(const LoadedModel& model, const GenerationFlags& flags, OwnedStream stream);

  weft_llm_sequence_t sequence() const { return sequence_.get(); }
  weft_llm_stream_t stream() const { return stream_.get(); }

  Generated Generate(std::span<const int32_t> prompt);
  // One line on standard error.
  void PrintFigures(const Generated& generated) const;

 private:
  weft_llm_model_t model_;
  size_t max_tokens_;
  weft_llm_sampling sampling_;
  OwnedSampler sampler_;
  OwnedSequence sequence_;
  OwnedStream stream_;
};

}  // namespace weft::cli
