// RWKV-7 "Goose" (Peng et al., 2025).

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "src/models/architectures/rwkv.h"

namespace weft::models {
namespace {

constexpr float kFastestLogDecay = -0.606531F;  // -exp(-1/2)

// The inputs of r, w, k, v, a and g.
std::array<Value, 6> MixInputs(const Module& att, const Shifted& x) {
  const size_t width = x.current.width;
  std::array<Value, 6> mixed{};
  const std::vector<float> shares = att["x_rwkvag"].Floats(mixed.size() * width);
  for (size_t i = 0; i < mixed.size(); ++i) {
    mixed[i] = x.MixPrevious(att.graph->Constant(std::span(shares).subspan(i * width, width)));
  }
  return mixed;
}

// Every layer blends its values with those of the first, which `first_v` carries.
Value TimeMix(const Module& att, const Shifted& x, std::optional<Value>& first_v) {
  const size_t width = x.current.width;
  const size_t head_size = HeadSize(att["r_k"], width);
  const auto vector = [&](const char* name) { return att[name].Vector(width); };
  const auto [x_r, x_w, x_k, x_v, x_a, x_g] = MixInputs(att, x);

  // Independent products stand side by side, where the runtime can run them as one step.
  const Value r = Linear(att["receptance"], x_r, width);
  Value k = Linear(att["key"], x_k, width);
  Value v = Linear(att["value"], x_v, width);
  Value blend = first_v ? LowRank(att["v1"], x_v) : Value{};
  Value a = LowRank(att["a1"], x_a);
  Value w = Tanh(LowRank(att["w1"], x_w));
  Value g = Sigmoid(LowRank(att["g1"], x_g));

  if (first_v) blend = LowRank(att["v2"], blend, width);
  a = LowRank(att["a2"], a, width);
  w = LowRank(att["w2"], w, width);
  g = LowRank(att["g2"], g, width);

  const Value kappa = NormalizeHeads(k * vector("k_k"), head_size);
  w = Exp(Sigmoid(w + vector("w0")) * kFastestLogDecay);
  a = Sigmoid(a + vector("a0"));
  k = k * ((a - 1) * vector("k_a") + 1);
  if (first_v) {
    v = v + (*first_v - v) * Sigmoid(blend + vector("v0"));
  } else {
    first_v = v;
  }
  const Value removal = kappa * a;
  const Value affinity = HeadSums(r * k * vector("r_k"), head_size);
  const Value bonus = MergeHeads(SplitHeads(v, head_size) * affinity);

  const Value wkv = Wkv7(head_size, r, k, v, w, kappa, removal);
  return (GroupNorm(att["ln_x"], wkv, width / head_size, kHeadNormEpsilon) + bonus) * g;
}

Value ChannelMix(const Module& ffn, const Shifted& x) {
  return SquaredReluMlp(ffn, x.MixPrevious(ffn["x_k"]));
}

}  // namespace

Dimensions BuildRwkv7(const Module& model) {
  std::optional<Value> first_v;
  const auto time_mix = [&](const Module& att, const Shifted& x) {
    return TimeMix(att, x, first_v);
  };
  return BuildRwkv(model, time_mix, ChannelMix);
}

}  // namespace weft::models
