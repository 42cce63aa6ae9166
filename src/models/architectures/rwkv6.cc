// RWKV-6 "Finch" (Peng et al., 2024).

#include <array>
#include <vector>

#include "src/models/architectures/rwkv.h"

namespace weft::models {
namespace {

constexpr std::array kShares = {"time_maa_w", "time_maa_k", "time_maa_v", "time_maa_r",
                                "time_maa_g"};

// The paper's ddlerp: the inputs of w, k, v, r and g, each with a share that depends on the data.
std::array<Value, kShares.size()> DataDependentShift(const Module& att, const Shifted& x) {
  const size_t width = x.current.width;
  const Value hidden = Tanh(LowRank(att["time_maa_w1"], x.MixPrevious(att["time_maa_x"])));
  const std::vector<Value> parts = Split(hidden, kShares.size());
  std::array<Value, kShares.size()> mixed{};
  for (size_t i = 0; i < mixed.size(); ++i) {
    const Value offset = Project(
        att["time_maa_w2"], parts[i],
        {.outputs = width, .role = MatrixRole::kSensitive, .part = i, .parts = mixed.size()});
    mixed[i] = x.MixPrevious(offset + att[kShares[i]].Vector(width));
  }
  return mixed;
}

Value TimeMix(const Module& att, const Shifted& x) {
  const size_t width = x.current.width;
  const size_t head_size = HeadSize(att["time_decay"], width);
  const auto [x_w, x_k, x_v, x_r, x_g] = DataDependentShift(att, x);

  const Value r = Linear(att["receptance"], x_r, width);
  const Value k = Linear(att["key"], x_k, width);
  const Value v = Linear(att["value"], x_v, width);
  const Value g = Linear(att["gate"], x_g, width);
  const Value d = LowRank(att["time_decay_w2"], Tanh(LowRank(att["time_decay_w1"], x_w)), width);
  const Value w = Exp(-Exp(d + att["time_decay"].Vector(width)));

  const Value wkv = Wkv6(head_size, r, k, v, w, att["time_faaaa"].Vector(width));
  const Value y = GroupNorm(att["ln_x"], wkv, width / head_size, kHeadNormEpsilon);
  return y * Silu(g);
}

Value ChannelMix(const Module& ffn, const Shifted& x) {
  return GatedChannelMix(ffn, x.MixPrevious(ffn["time_maa_k"]), x.MixPrevious(ffn["time_maa_r"]));
}

}  // namespace

Dimensions BuildRwkv6(const Module& model) { return BuildRwkv(model, TimeMix, ChannelMix); }

}  // namespace weft::models
