#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace weft {

// They apply in transformers' order: penalties, temperature, top-k, top-p, min-p. Among equal
// logits, the lower id ranks first.
struct SamplerSettings {
  // Fails, naming the setting, if one is out of range.
  void Check() const;

  float temperature = 1;  // 0 takes the best token.
  size_t top_k = 0;       // Keeps this many of the best tokens; 0 keeps all.
  float top_p = 1;        // Keeps the fewest best tokens that hold this share of the probability.
  uint64_t seed = 0;
  float min_p = 0;  // Keeps the tokens that have this share of the best one's probability.
  // For a token in the history, in this order:
  float repetition_penalty = 1;  // Divides a positive logit and multiplies a negative one.
  float presence_penalty = 0;    // Is subtracted once.
  float frequency_penalty = 0;   // Is subtracted for each occurrence.
  size_t penalty_window = 0;     // How many of the history's last tokens count; 0 for all.
};

// The settings that a model's makers recommend.
struct SamplingDefaults {
  std::optional<float> temperature;
  std::optional<size_t> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  std::optional<size_t> penalty_window;

  // `settings`, with those that the model names in place of its own.
  SamplerSettings AppliedTo(SamplerSettings settings) const {
    settings.temperature = temperature.value_or(settings.temperature);
    settings.top_k = top_k.value_or(settings.top_k);
    settings.top_p = top_p.value_or(settings.top_p);
    settings.min_p = min_p.value_or(settings.min_p);
    settings.repetition_penalty = repetition_penalty.value_or(settings.repetition_penalty);
    settings.penalty_window = penalty_window.value_or(settings.penalty_window);
    return settings;
  }
};

}  // namespace weft
