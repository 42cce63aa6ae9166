#include "src/models/architectures/rope.h"

#include <cmath>
#include <string_view>
#include <vector>

#include "src/models/architectures/settings.h"

namespace weft::models {
namespace {

constexpr Key kBase = {"rope_theta", "rope.freq_base"};
constexpr Key kFactor = {"factor", "rope.scaling.factor"};
constexpr Key kOriginalContext = {"original_max_position_embeddings",
                                  "rope.scaling.original_context_length"};

// config.json nests most of RoPE's settings, under an older or a newer name.
Settings RopeSettings(const Settings& model) {
  for (const Key key : {Key{"rope_scaling"}, Key{"rope_parameters"}}) {
    if (model.Has(key)) return model.Nested(key);
  }
  return model;
}

double YarnMagnitude(const Settings& rope, double factor) {
  const auto magnitude = [&](double weight) {
    return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor);
  };
  const auto numerator = rope.Get<double>({"mscale"}, 0);
  const auto denominator = rope.Get<double>({"mscale_all_dim"}, 0);
  return rope.Positive({"attention_factor", "rope.scaling.yarn_attn_factor"},
                       numerator != 0 && denominator != 0
                           ? magnitude(numerator) / magnitude(denominator)
                           : magnitude(1));
}

struct Scaling {
  weft_rope_scaling frequencies = {.type = weft_rope_scaling_linear, .factor = 1};
  double magnitude = 1;
};

Scaling ReadYarn(const Settings& rope, double original_context) {
  rope.Expect<double>({.gguf = "rope.scaling.yarn_ext_factor"}, 1);
  rope.Expect<double>({.gguf = "rope.scaling.yarn_log_multiplier"}, 0);
  const bool rounded = rope.Get<bool>({"truncate", "rope.scaling.yarn_truncate"}, true);
  const double factor = rope.Positive(kFactor);
  return {{.type = rounded ? weft_rope_scaling_yarn : weft_rope_scaling_yarn_unrounded,
           .factor = factor,
           .original_context = original_context,
           .slow_turns = rope.Positive({"beta_slow", "rope.scaling.yarn_beta_slow"}, 1),
           .fast_turns = rope.Positive({"beta_fast", "rope.scaling.yarn_beta_fast"}, 32)},
          YarnMagnitude(rope, factor)};
}

Scaling ReadScaling(const Settings& model, const Settings& rope, size_t context_limit) {
  const Key kind_key = rope.Has({"type"}) && !rope.Has({"rope_type"})
                           ? Key{"type"}
                           : Key{"rope_type", "rope.scaling.type"};
  const auto kind = rope.Get<std::string_view>(kind_key, rope.is_gguf() ? "linear" : "default");
  if (kind == "default" || kind == "none") return {};
  if (kind == "linear") {
    // Older GGUF files have another key, and 0 stands for no scaling.
    const auto factor =
        rope.Get<double>(kFactor, rope.Get<double>({.gguf = "rope.scale_linear"}, 0));
    return {{.type = weft_rope_scaling_linear, .factor = factor == 0 ? 1 : factor}};
  }
  const auto original_context = static_cast<double>(
      model.Count(kOriginalContext, rope.Count(kOriginalContext, context_limit)));
  if (kind == "yarn") return ReadYarn(rope, original_context);
  if (kind != "llama3") rope.Refuse(kind_key, "Weft has linear, llama3 and yarn scaling of RoPE");
  return {{.type = weft_rope_scaling_llama3,
           .factor = rope.Positive(kFactor),
           .original_context = original_context,
           .slow_turns = rope.Positive({"low_freq_factor"}),
           .fast_turns = rope.Positive({"high_freq_factor"})}};
}

}  // namespace

Rotation DefineRotation(const Module& model, size_t head_size, size_t context_limit,
                        bool interleaved) {
  const Settings settings(model.checkpoint->file());
  const Settings rope = RopeSettings(settings);
  settings.Expect<size_t>({.gguf = "rope.dimension_count"}, head_size);
  settings.Expect<double>({.gguf = "rope.scaling.attn_factor"}, 1);
  for (const Settings* level : {&settings, &rope}) {
    level->Expect<double>({"partial_rotary_factor"}, 1);
  }
  if (rope.Has({"full_attention"})) rope.Refuse({"full_attention"});  // RoPE by layer type.

  const double base = rope.Positive(kBase, settings.Positive(kBase, 10000));
  const Scaling scaling = ReadScaling(settings, rope, context_limit);
  std::vector<double> frequencies(head_size / 2);
  ThrowIfFailed(
      weft_compute_rope_frequencies(head_size, base, &scaling.frequencies, frequencies.data()));
  if (model["rope_freqs"].Exists()) {  // GGUF's form of llama3 scaling.
    const std::vector<float> divisors = model["rope_freqs"].Floats(frequencies.size());
    for (size_t i = 0; i < divisors.size(); ++i) frequencies[i] /= divisors[i];
  }
  Graph& graph = *model.graph;
  return {graph.Node(head_size, weft_define_rope_table, head_size, frequencies.data(),
                     scaling.magnitude, graph.Input(kPositions)),
          interleaved ? WEFT_FLAG_ROPE_INTERLEAVED : 0};
}

}  // namespace weft::models
