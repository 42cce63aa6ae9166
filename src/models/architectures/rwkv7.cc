// RWKV-7 "Goose" (Peng et al., 2025).

#include <array>
#include <string>
#include <vector>

#include "src/models/architectures/rwkv_import.h"

namespace weft::models {
namespace {

constexpr std::string_view kInputs = "rwkvag";
constexpr float kFastestLogDecay = -0.606531F;  // -exp(-1/2)

std::array<Value, kInputs.size()> MixInputs(const Module& att, const Shifted& x) {
  const std::vector<Value> shares = ReadShares(att, kInputs, x.width());
  std::array<Value, kInputs.size()> mixed;
  for (size_t i = 0; i < mixed.size(); ++i) mixed[i] = x.MixPrevious(shares[i]);
  return mixed;
}

// 1 + (a - 1) x share, with the constant part computed once.
Value BlendWithOne(Value a, const Module& share) {
  std::vector<float> values = share.Floats(a.channels());
  const Value scaled = a * share.graph.Constant(values);
  for (float& value : values) value = 1 - value;
  return scaled + share.graph.Constant(values);
}

// Every layer blends its values with those of the first, which `first_v` carries.
Value TimeMix(const Module& att, const Shifted& x, Value& first_v) {
  const size_t width = x.width();
  const size_t head_size = ReadHeadSize(att, width);
  const auto vector = [&](const char* name) { return att[name].Vector(width); };
  const auto [x_r, x_w, x_k, x_v, x_a, x_g] = MixInputs(att, x);

  // Independent products stand side by side, where the runtime can run them as one step.
  const Value r = Linear(att["receptance"], x_r, width);
  Value k = Linear(att["key"], x_k, width);
  Value v = Linear(att["value"], x_v, width);
  Value blend = first_v ? Linear(att["v1"], x_v) : Value();
  Value a = Linear(att["a1"], x_a);
  Value w = Tanh(Linear(att["w1"], x_w));
  Value g = Sigmoid(Linear(att["g1"], x_g));

  if (first_v) blend = Linear(att["v2"], blend, width, vector("v0"));
  a = Linear(att["a2"], a, width, vector("a0"));
  w = Linear(att["w2"], w, width, vector("w0"));
  g = Linear(att["g2"], g, width);

  w = Exp(Sigmoid(w) * kFastestLogDecay);
  a = Sigmoid(a);
  const Value kappa = NormalizeHeads(k * vector("k_k"), head_size);
  k = k * BlendWithOne(a, att["k_a"]);
  if (first_v) {
    v = v + (first_v - v) * Sigmoid(blend);
  } else {
    first_v = v;
  }
  const Value wkv = Wkv7(att.graph, head_size, r, k, v, w, kappa, kappa * a);

  const auto heads = [&](Value rows) { return SplitHeads(rows, head_size); };
  const Value affinity = HeadSums(r * k * vector("r_k"), head_size);
  return MergeHeads((heads(HeadNorm(att, wkv, head_size)) + heads(v) * affinity) * heads(g));
}

Value ChannelMix(const Module& ffn, const Shifted& x) {
  return SquaredReluMlp(ffn, x.MixPrevious(ffn["lerp_k"]));
}

Dimensions BuildRwkv7(const Module& model) {
  Value first_v;
  const auto time_mix = [&](const Module& att, const Shifted& x) {
    return TimeMix(att, x, first_v);
  };
  return BuildRwkv(model, time_mix, ChannelMix);
}

// ---- From RWKV's own layout ----

// Takes `gguf`1 and `gguf`2, and the bias `gguf`0 of all but the gate.
void ImportLowRank(const Mixers& mixers, const std::string& gguf, const std::string& source) {
  const Mapping& att = mixers.att;
  const std::string fla = source + "_lora.lora.";
  const bool is_fla = att.Has(fla + "0.weight");
  if (is_fla) {
    att.Copy({{gguf + "1", fla + "0"}, {gguf + "2", fla + "2"}});
  } else {
    for (const char* factor : {"1", "2"}) mixers.CopyFactor(gguf + factor, source + factor);
  }
  if (gguf != "g") att.Add(gguf + "0", Flattened(att.Read(is_fla ? fla + "2.bias" : source + "0")));
}

void ImportMixers(const Mixers& mixers) {
  mixers.FuseShares("x_", kInputs, "x_rwkvag");
  for (const char* name : {"w", "a", "g"}) ImportLowRank(mixers, name, name);
  // llama.cpp wants the first layer to have the v that it does not use, and shaped like a.
  ImportLowRank(mixers, "v", mixers.layer == 0 ? "a" : "v");
  for (const char* name : {"k_k", "k_a", "r_k"}) {
    mixers.att.Add(name, Flattened(mixers.att.Read(name)));
  }
  mixers.ImportHeads("r_k");
  CopyShares(mixers.ffn, "x_", "k");
}

void ImportRwkv7(Importer& importer) {
  ImportRwkv(importer, ImportMixers);
  const std::string last = Concat("blk.", importer.Count(kLayers) - 1, ".time_mix_");
  importer.Set("attention.decay_lora_rank", importer.Outputs(last + "w1"));
  importer.Set("attention.iclr_lora_rank", importer.Outputs(last + "a1"));
  importer.Set("attention.value_residual_mix_lora_rank", importer.Outputs(last + "v1"));
  importer.Set("attention.gate_lora_rank", importer.Outputs(last + "g1"));
}

constexpr Architecture kArchitectures[] = {
    {"rwkv7", "rwkv7", ImportRwkv7, BuildRwkv7},
};

}  // namespace

extern constexpr Family kRwkv7 = kArchitectures;

}  // namespace weft::models
