#include "src/models/architectures/rope.h"

#include <cmath>
#include <string>
#include <vector>

#include "src/models/architectures/common.h"
#include "src/models/checkpoint/transforms.h"

namespace weft::models {
namespace {

// GGUF's names for one rotation.
struct Keys {
  explicit Keys(std::string_view rotation) : suffix(rotation) {}
  std::string Name(const char* key) const { return Concat(key, suffix); }

  std::string_view suffix;
  std::string base = Name("rope.freq_base");
  std::string kind = Name("rope.scaling.type");
  std::string factor = Name("rope.scaling.factor");
  std::string original_context = Name("rope.scaling.original_context_length");
  std::string slow_turns = Name("rope.scaling.yarn_beta_slow");
  std::string fast_turns = Name("rope.scaling.yarn_beta_fast");
  std::string rounds_bounds = Name("rope.scaling.yarn_truncate");
  std::string extra_magnitude = Name("rope.scaling.attn_factor");
  std::string divisors = Name("rope_freqs");  // A tensor: all that is left of Llama 3's scaling.
};

constexpr float kSlowTurns = 1;
constexpr float kFastTurns = 32;

float YarnMagnitude(double factor, double weight = 1) {
  return factor <= 1 ? 1 : static_cast<float>(1 + 0.1 * weight * std::log(factor));
}

std::vector<double> Frequencies(size_t head_size, double base, const weft_rope_scaling* scaling) {
  std::vector<double> frequencies(head_size / 2);
  ThrowIfFailed(weft_compute_rope_frequencies(head_size, base, scaling, frequencies.data()));
  return frequencies;
}

weft_rope_scaling ReadScaling(const Settings& settings, const Keys& keys, bool rounds_by_default) {
  const auto kind = settings.Get<std::string_view>(keys.kind, "linear");
  if (kind == "none") return {.type = weft_rope_scaling_linear, .factor = 1};
  if (kind == "linear") {
    // Older files have another key, and 0 stands for no scaling.
    const auto factor =
        settings.Get<float>(keys.factor, settings.Get<float>(keys.Name("rope.scale_linear"), 0));
    return {.type = weft_rope_scaling_linear, .factor = factor == 0 ? 1 : factor};
  }
  if (kind != "yarn") settings.Refuse(keys.kind, "Weft has linear and yarn scaling of RoPE");
  settings.Expect<float>(keys.Name("rope.scaling.yarn_ext_factor"), 1);
  settings.Expect<float>(keys.Name("rope.scaling.yarn_log_multiplier"), 0);
  const bool rounds = settings.Get<bool>(keys.rounds_bounds, rounds_by_default);
  const size_t context = settings.Count(keys.original_context, settings.Count(kContext));
  return {.type = rounds ? weft_rope_scaling_yarn : weft_rope_scaling_yarn_unrounded,
          .factor = settings.Positive(keys.factor),
          .original_context = static_cast<double>(context),
          .slow_turns = settings.Positive(keys.slow_turns, kSlowTurns),
          .fast_turns = settings.Positive(keys.fast_turns, kFastTurns)};
}

void ImportYarn(Importer& importer, const Settings& rope, const Keys& keys, size_t context) {
  const float factor = rope.Positive(
      "factor", static_cast<float>(importer.Count(kContext)) / static_cast<float>(context));
  importer.Set(keys.kind, std::string("yarn"));
  importer.Set(keys.factor, factor);
  importer.Set(keys.original_context, context);
  importer.Set(keys.slow_turns, rope.Positive("beta_slow", kSlowTurns));
  importer.Set(keys.fast_turns, rope.Positive("beta_fast", kFastTurns));
  importer.Set(keys.rounds_bounds, rope.Get<bool>("truncate", true));

  const auto above = rope.Get<float>("mscale", 0);
  const auto below = rope.Get<float>("mscale_all_dim", 0);
  const float usual = YarnMagnitude(factor);
  const float magnitude = rope.Positive(
      "attention_factor", above != 0 && below != 0
                              ? YarnMagnitude(factor, above) / YarnMagnitude(factor, below)
                              : usual);
  if (magnitude != usual) importer.Set(keys.extra_magnitude, magnitude / usual);
}

std::vector<float> Llama3Divisors(const Settings& rope, size_t head_size, double base,
                                  size_t context) {
  const weft_rope_scaling scaling = {.type = weft_rope_scaling_llama3,
                                     .factor = rope.Positive("factor"),
                                     .original_context = static_cast<double>(context),
                                     .slow_turns = rope.Positive("low_freq_factor"),
                                     .fast_turns = rope.Positive("high_freq_factor")};
  const std::vector<double> plain = Frequencies(head_size, base, nullptr);
  const std::vector<double> scaled = Frequencies(head_size, base, &scaling);
  std::vector<float> divisors(plain.size());
  for (size_t i = 0; i < plain.size(); ++i) divisors[i] = static_cast<float>(plain[i] / scaled[i]);
  return divisors;
}

}  // namespace

Rotation DefineRotation(const Module& model, size_t head_size, const RopeOptions& options) {
  const Settings& settings = model.settings();
  const Keys keys(options.suffix);
  settings.Expect<size_t>(keys.Name("rope.dimension_count"), head_size);
  const weft_rope_scaling scaling = ReadScaling(settings, keys, options.rounds_yarn_bounds);
  std::vector<double> frequencies =
      Frequencies(head_size, settings.Positive(keys.base, 10000), &scaling);
  if (model[keys.divisors].Exists()) {
    const std::vector<float> divisors = model[keys.divisors].Floats(frequencies.size());
    for (size_t i = 0; i < divisors.size(); ++i) frequencies[i] /= divisors[i];
  }
  double magnitude = settings.Positive(keys.extra_magnitude, 1);
  if (scaling.type != weft_rope_scaling_linear) {
    magnitude *= settings.Positive(keys.Name("rope.scaling.yarn_attn_factor"),
                                   YarnMagnitude(scaling.factor));
  }
  return {RopeTable(model.graph.Use(kPositions), frequencies, magnitude),
          options.interleaved ? WEFT_FLAG_ROPE_INTERLEAVED : 0};
}

Settings FindRopeConfig(const Settings& config) {
  Settings older = config.Nested("rope_scaling");
  return older.Keys().empty() ? config.Nested("rope_parameters") : older;
}

void ImportRope(Importer& importer, const Settings& rope, float base, size_t head_size,
                std::string_view suffix) {
  const Keys keys(suffix);
  const Settings& config = importer.config();
  for (const Settings* level : {&config, &rope}) level->Expect<float>("partial_rotary_factor", 1);
  for (const char* layer_type : {"full_attention", "sliding_attention"}) {
    rope.ExpectAbsent(layer_type);
  }
  base = rope.Positive("rope_theta", base);
  importer.Set(keys.base, base);

  const char* kind_key = rope.Has("rope_type") ? "rope_type" : "type";
  const auto kind = rope.Get<std::string_view>(kind_key, "default");
  constexpr std::string_view kOriginal = "original_max_position_embeddings";
  const size_t context = config.Count(kOriginal, rope.Count(kOriginal, importer.Count(kContext)));
  if (kind == "linear") {
    importer.Set(keys.kind, std::string(kind));
    importer.Set(keys.factor, rope.Positive("factor"));
  } else if (kind == "yarn") {
    ImportYarn(importer, rope, keys, context);
  } else if (kind == "llama3") {
    Mapping{&importer}.Add(keys.divisors,
                           Given(keys.divisors, Llama3Divisors(rope, head_size, base, context)));
  } else if (kind != "default") {
    rope.Refuse(kind_key, "Weft has linear, llama3 and yarn scaling of RoPE");
  }
}

}  // namespace weft::models
